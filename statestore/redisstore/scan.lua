-- Reads a page of an index at one instant, and leaves out expired values. It implements
-- storage.Engine.Scan.
--
-- Takes    the keys and the arguments that are named below, then any number of fingerprints.
--          If there are fingerprints, a value must have one of them.
-- Returns  {head, the key to resume after or "" at the end, key, value, key, value, ...}
--          Each value is a record, or only the record's size if maxBytes is 0.

local STATE, VALUES, INDEX, EXPIRY, SHAPES = unpack(KEYS)
local lowerBound = ARGV[1]             -- as ZRANGEBYLEX takes it: "[" or "(", then a key
local upperBound = ARGV[2]             -- likewise
local prefixLength = tonumber(ARGV[3])
local topicPattern = ARGV[4]           -- a Lua pattern, or "" for any topic
local groupSeparator = ARGV[5]         -- or "" for no groups
local itemsLeft = tonumber(ARGV[6])    -- how many more items may be returned
local budget = tonumber(ARGV[7])       -- how many more keys may be examined
local maxBytes = tonumber(ARGV[8])     -- of the records; 0 asks for sizes instead of records
local shapePattern = ARGV[9]           -- a Lua pattern for storage.Scan.ViaShapes, or ""
local shapePrefix = ARGV[10]           -- what every shape that fits starts with
local maxShapes = tonumber(ARGV[11])
local withExpired = ARGV[12] == '1'    -- see storage.Scan.WithExpired
local FIRST_FINGERPRINT = 13

local wantsRecords = maxBytes > 0
local hasGroups = groupSeparator ~= ''
local hasFingerprints = #ARGV >= FIRST_FINGERPRINT
local fingerprints = {}
for i = FIRST_FINGERPRINT, #ARGV do
  fingerprints[ARGV[i]] = true
end

local head = call('HGET', STATE, 'head')
if not head then return redis.error_reply(GONE) end
local now = readClock()
-- Usually no value has expired, and this one call then saves a call for each key.
local anyExpired = not withExpired and #call('ZRANGEBYSCORE', EXPIRY, '-inf', format('%d', now), 'LIMIT', 0, 1) > 0

local function hasExpired(topic)
  local expiresAt = call('ZSCORE', EXPIRY, topic)
  return expiresAt and tonumber(expiresAt) <= now
end

-- This has to read the whole record, so each KiB of the record costs the budget as much as a key.
local function hasWantedFingerprint(topic)
  local record = call('HGET', VALUES, topic) or ''
  budget = math.max(0, budget - math.floor(#record / 1024))
  local fingerprint = match(record, '^%d+ %d+ [^ ]+ ([^ ]+) ')
  return not fingerprint or fingerprints[fingerprint] -- See storage.Record.MayHaveFingerprint.
end

-- Returns a topic's record or the record's size, or nil if the scan leaves the topic out.
local function valueIfWanted(topic)
  if topicPattern ~= '' and not find(topic, topicPattern) then return nil end
  if anyExpired and hasExpired(topic) then return nil end
  if hasFingerprints and not hasWantedFingerprint(topic) then return nil end
  return call(wantsRecords and 'HGET' or 'HSTRLEN', VALUES, topic) or ''
end

-- Returns the topics of some keys. A key of the index by shape has its topic after a space.
local function topicsOf(keys)
  if INDEX ~= SHAPES then return keys end
  local topics = {}
  for i, key in ipairs(keys) do
    topics[i] = sub(key, find(key, ' ', 1, true) + 1)
  end
  return topics
end

-- If nothing can leave a key out, the records are read CHUNK at a time instead of one by one.
local wantsEveryRecord = wantsRecords and topicPattern == '' and not (hasGroups or hasFingerprints or anyExpired)
local CHUNK = 16
-- How many keys to ask the index for at a time, unless there are groups.
local MIN_BATCH, MAX_BATCH = 64, 1024

-- Returns the next keys, and how many others were examined on the way.
local function readKeys(from, count) return call('ZRANGEBYLEX', INDEX, from, upperBound, 'LIMIT', 0, count), 0 end
local shapes = shapePattern ~= '' and findShapes(SHAPES, shapePrefix, shapePattern, maxShapes)
if shapes then readKeys = mergeShapes(SHAPES, INDEX, shapes, lowerBound, upperBound) end

local RESUME = 2 -- the place in the result
local result = {head, ''}
local bytes = 0
local position = sub(lowerBound, 2) -- Every key up to this one has been dealt with.
while true do
  -- With groups, the next key to read depends on the last, so the keys come one by one.
  -- Otherwise, one key more than the page needs shows whether the index goes on.
  local batchSize = 1
  if not hasGroups then batchSize = math.min(math.max(itemsLeft + 1, MIN_BATCH), MAX_BATCH) end
  local keys, steppedOver = readKeys(lowerBound, batchSize)
  local topics = topicsOf(keys)
  local chunk

  for i = 1, #keys do
    if itemsLeft == 0 or budget == 0 or wantsRecords and bytes >= maxBytes then
      result[RESUME] = position
      return result
    end
    local key = keys[i]
    position = key
    budget = budget - 1

    local value
    if wantsEveryRecord then
      local placeInChunk = (i - 1) % CHUNK + 1
      if placeInChunk == 1 then
        local last = math.min(i + CHUNK - 1, i + itemsLeft - 1, #keys)
        chunk = call('HMGET', VALUES, unpack(topics, i, last))
      end
      value = chunk[placeInChunk] or ''
    else
      value = valueIfWanted(topics[i])
    end

    if value then
      local length = #result
      result[length + 1] = key
      result[length + 2] = value
      itemsLeft = itemsLeft - 1
      if wantsRecords then bytes = bytes + #value end
      local separatorAt = hasGroups and find(key, groupSeparator, prefixLength + 1, true)
      if separatorAt then position = sub(key, 1, separatorAt) .. AFTER_ALL end -- Skip the rest of the group.
    end
  end

  if #keys < batchSize then return result end
  lowerBound = '(' .. position
  budget = math.max(0, budget - steppedOver)
end

-- Mends, restores and trims histories. It implements storage.Histories.UpdateHistories.
--
-- Takes    the keys that are named below, then the past of each update's topic
--          the registry hash, then these arguments for each update:
--            the topic
--            maxPast, which is -1 if the topic keeps no history; the age, or 0; and the trim interval
--            a tombstone, or ""
--            the number of changes to remove, and those changes
--            the number of changes to add, and those changes
-- Returns  {1}, or {0} if the registry has another hash

local STATE, VALUES, TOMBSTONES, HISTORY_TOPICS, HISTORY_EXPIRY = unpack(KEYS, 1, 5)
local FIRST_PAST = 6

local head, registryHash = unpack(call('HMGET', STATE, 'head', REGISTRY_HASH))
if not head then return redis.error_reply(GONE) end
if registryHash ~= ARGV[1] then return {0} end
local now = readClock()

local taken = 1 -- how many arguments have been read
local function take()
  taken = taken + 1
  return ARGV[taken]
end

local function takeList()
  local list = {}
  for i = 1, tonumber(take()) do
    list[i] = take()
  end
  return list
end

local function revisionOf(record) return tonumber(match(record or '', '^%d+') or '0') end

local function remove(topic, past, stored)
  call('LREM', past, 0, stored)
  if call('HGET', TOMBSTONES, topic) == stored then call('HDEL', TOMBSTONES, topic) end
end

-- Puts a change into its place in a past, unless one with the same ReplacedBy is there.
local function insert(past, change, replacedBy)
  local oldest = fieldFrom(past, 0, REPLACED_BY)
  if not oldest or replacedBy < oldest then return call('LPUSH', past, change) end -- An export has the newest first.
  local index = firstAbove(past, REPLACED_BY, replacedBy)
  if fieldFrom(past, index - 1, REPLACED_BY) == replacedBy then return end
  local newer = call('LINDEX', past, index)
  if newer then call('LINSERT', past, 'BEFORE', newer, change) else call('RPUSH', past, change) end
end

local function recordRevisionOf(change) return match(change, '^%d+ %d+ %d+ (%d+) ') end

-- Drops the change that a restored value has replaced, if the backup's own past has that change too.
local function dropIfInBackup(past, restoredRevision, changes)
  local newest = call('LINDEX', past, -1)
  if not newest or not readPastHeader(newest) or revisionOf(newest) <= restoredRevision then return end
  for _, change in ipairs(changes) do
    if revisionOf(change) <= restoredRevision and recordRevisionOf(change) == recordRevisionOf(newest) then
      return call('RPOP', past)
    end
  end
end

local function merge(topic, past, tombstone, changes)
  if tombstone == '' and #changes == 0 then return end
  local present = call('HGET', VALUES, topic)
  local mayBeRestored = present and tombstone == ''
  if mayBeRestored then dropIfInBackup(past, revisionOf(present), changes) end
  if not present then
    present = call('HGET', TOMBSTONES, topic)
    if revisionOf(tombstone) > revisionOf(present) then
      call('HSET', TOMBSTONES, topic, tombstone)
      present = tombstone
    end
  end
  for _, change in ipairs(changes) do
    local replacedBy = revisionOf(change)
    if not present or mayBeRestored or replacedBy <= revisionOf(present) then insert(past, change, replacedBy) end
  end
end

local function trim(topic, past, maxPast, age, interval)
  local tombstone = call('HGET', TOMBSTONES, topic)
  if tombstone and (maxPast < 0 or isTombstoneTooOld(tombstone, age, now)) then
    call('HDEL', TOMBSTONES, topic)
    tombstone = false
  end
  local oldest = oldestWithin(past, math.max(maxPast, 0), age, now)
  local hasPast = oldest < call('LLEN', past)
  if not hasPast then
    call('UNLINK', past)
  elseif oldest > 0 then
    call('LTRIM', past, oldest, -1)
  end

  local isEmpty = not hasPast and not tombstone
  if isEmpty then call('ZREM', HISTORY_TOPICS, topic) else call('ZADD', HISTORY_TOPICS, 0, topic) end
  if isEmpty or age == 0 then return call('ZREM', HISTORY_EXPIRY, topic) end
  local agesFrom = math.min(now, fieldFrom(past, 0, REPLACED_AT) or now, tombstone and storedTime(tombstone) or now)
  call('ZADD', HISTORY_EXPIRY, format('%d', math.max(agesFrom + age, now + interval)), topic)
end

for key = FIRST_PAST, #KEYS do
  local past, topic = KEYS[key], take()
  local maxPast = tonumber(take())
  local age = tonumber(take())
  local interval = tonumber(take())
  local tombstone = take()
  local removals = takeList()
  local additions = takeList()
  if tombstone == '' and #additions == 0 then allowWhenFull() end
  for _, stored in ipairs(removals) do
    remove(topic, past, stored)
  end
  merge(topic, past, tombstone, additions)
  trim(topic, past, maxPast, age, interval)
end
return {1}

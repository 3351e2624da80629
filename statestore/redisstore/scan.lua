-- Reads part of an index at one instant, and leaves out what has expired.
--
-- KEYS    state, values, the index, expiry
-- ARGV    lower bound, upper bound (as ZRANGEBYLEX takes them), length of the
--         prefix, Lua pattern for topics or "", group separator or "", most
--         items, most keys to examine, most bytes of records or 0 for only sizes,
--         then any tags, of which a value must have one
-- Result  head, where to resume or "", then each item's key and its record or size
local STATE, VALUES, INDEX, EXPIRY = unpack(KEYS)
local call, find, sub = redis.call, string.find, string.sub
local from, upto, prefixLength, pattern, group = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4], ARGV[5]
local room, budget, maxBytes = tonumber(ARGV[6]), tonumber(ARGV[7]), tonumber(ARGV[8])

local head = call('HGET', STATE, 'head')
if not head then return redis.error_reply('GONE from Redis') end
local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local anyExpired = #call('ZRANGEBYSCORE', EXPIRY, '-inf', string.format('%d', now), 'LIMIT', 0, 1) > 0

local function live(topic)
  local expires = anyExpired and call('ZSCORE', EXPIRY, topic)
  return not expires or tonumber(expires) > now
end

local tags = {}
for i = 9, #ARGV do tags[ARGV[i]] = true end

-- Reading a record for its tag counts against the budget by its size.
local function tagged(topic)
  if not ARGV[9] then return true end
  local record = call('HGET', VALUES, topic) or ''
  budget = math.max(0, budget - math.floor(#record / 1024))
  return tags[string.match(record, '^%d+ %d+ [^ ]+ ([^ ]+) ') or '']
end

-- Where every key counts, records are read some at a time, and with little else to do.
local everyKey, CHUNK = pattern == '' and group == '' and not anyExpired and not ARGV[9] and maxBytes > 0, 16

local result, bytes = {head, ''}, 0
while true do
  local count = group ~= '' and 1 or math.min(math.max(room + 1, 64), 1024)
  local keys, records, last = call('ZRANGEBYLEX', INDEX, from, upto, 'LIMIT', 0, count), nil, nil
  local topics = keys
  if keys[1] and find(keys[1], ' ', 1, true) then
    topics = {}
    for i, key in ipairs(keys) do topics[i] = sub(key, find(key, ' ', 1, true) + 1) end
  end
  for i = 1, #keys do
    if room == 0 or budget == 0 or maxBytes > 0 and bytes >= maxBytes then
      result[2] = last or sub(from, 2)
      return result
    end
    local key, topic, value = keys[i], topics[i], nil
    budget, last = budget - 1, key
    if everyKey then
      if i % CHUNK == 1 then records = call('HMGET', VALUES, unpack(topics, i, math.min(i + CHUNK - 1, i + room - 1, #keys))) end
      value = records[(i - 1) % CHUNK + 1] or ''
    elseif (pattern == '' or find(topic, pattern)) and live(topic) and tagged(topic) then
      value = call(maxBytes > 0 and 'HGET' or 'HSTRLEN', VALUES, topic) or ''
    end
    if value then
      local n = #result
      result[n + 1], result[n + 2], room, bytes = key, value, room - 1, maxBytes > 0 and bytes + #value or 0
      local groupEnd = group ~= '' and find(key, group, prefixLength + 1, true)
      if groupEnd then last = sub(key, 1, groupEnd) .. '\255' end
    end
  end
  if #keys < count then return result end
  from = '(' .. last
end

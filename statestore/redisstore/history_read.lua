-- Reads a page of one topic's history. It implements storage.Histories.History.
--
-- Takes    the keys that are named below; as arguments, the topic and then the numbers that are named below.
--          maxPast is -1 if the topic keeps no history.
-- Returns  {now, the present record or nil, storage.HistoryPage.Next, 1 if that record is a tombstone or else 0,
--          past change, ...}

local STATE, VALUES, TOMBSTONES, PAST = unpack(KEYS)
local topic = ARGV[1]
local maxPast, age = tonumber(ARGV[2]), tonumber(ARGV[3])
local from, at = tonumber(ARGV[4]), tonumber(ARGV[5])
local limit, maxBytes = tonumber(ARGV[6]), tonumber(ARGV[7])

if call('HEXISTS', STATE, 'head') == 0 then return redis.error_reply(GONE) end
local now = readClock()
if maxPast < 0 then return {now, from == 0 and call('HGET', VALUES, topic), 0, 0} end

local length = call('LLEN', PAST)
local newest = length -- the index at which the page starts. The present change counts as the one after the past.
if from > 0 then
  newest = firstAbove(PAST, REPLACED_BY, from) - 1
elseif at > 0 then
  newest = firstAbove(PAST, REPLACED_AT, at)
end

local present, isTombstone = false, 0
if newest == length then
  present = call('HGET', VALUES, topic)
  local tombstone = not present and call('HGET', TOMBSTONES, topic)
  if tombstone and not isTombstoneTooOld(tombstone, age, now) then present, isTombstone = tombstone, 1 end
end
local reply = {now, present, 0, isTombstone}
local count, size = 0, 0
if present then count, size = 1, #present end
for index = math.min(newest, length - 1), oldestWithin(PAST, maxPast, age, now), -1 do
  local change = call('LINDEX', PAST, index)
  local header = (count >= limit or size >= maxBytes) and readPastHeader(change)
  if header then
    reply[3] = header[REPLACED_BY]
    break
  end
  reply[#reply + 1] = change
  count = count + 1
  size = size + #change
end
return reply

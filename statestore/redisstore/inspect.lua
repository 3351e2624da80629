-- Reads all that is kept of some topics, at one instant.
--
-- KEYS    topics, values, shapes, expiry, counters
-- ARGV    the topic to read after, most topics, the size with which to stop
-- Result  for each: topic, record or "", 1 if its shape key exists, expiry or "0",
--         counters or ""
local TOPICS, VALUES, SHAPES, EXPIRY, COUNTERS = unpack(KEYS)
local call, result, bytes = redis.call, {}, 0
for _, topic in ipairs(call('ZRANGEBYLEX', TOPICS, '(' .. ARGV[1], '+', 'LIMIT', 0, ARGV[2])) do
  if bytes >= tonumber(ARGV[3]) then break end
  local record = call('HGET', VALUES, topic) or ''
  result[#result + 1] = {
    topic, record, call('ZSCORE', SHAPES, shapeKey(topic)) and 1 or 0,
    string.format('%d', tonumber(call('ZSCORE', EXPIRY, topic) or 0)), call('HGET', COUNTERS, topic) or '',
  }
  bytes = bytes + #record
end
return result

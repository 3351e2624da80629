-- Frees once keys whose windows have passed, and finds expired values.
--
-- KEYS    state, expiry, once, once-expiry
-- ARGV    limit on each
-- Result  head, the registry's mark or "", how many topics' once keys were freed,
--         and the expired topics
local STATE, EXPIRY, ONCE, ONCE_EXPIRY = unpack(KEYS)
local state = redis.call('HMGET', STATE, 'head', 'registry')
if not state[1] then return redis.error_reply('GONE from Redis') end
local time = redis.call('TIME')
local now = string.format('%d', time[1] * 1000 + math.floor(time[2] / 1000))

local passed = redis.call('ZRANGEBYSCORE', ONCE_EXPIRY, '-inf', now, 'LIMIT', 0, ARGV[1])
if #passed > 0 then
  redis.call('HDEL', ONCE, unpack(passed))
  redis.call('ZREM', ONCE_EXPIRY, unpack(passed))
end
return {state[1], state[2] or '', #passed, redis.call('ZRANGEBYSCORE', EXPIRY, '-inf', now, 'LIMIT', 0, ARGV[1])}

-- Frees once keys whose windows have passed, and finds expired values.
--
-- KEYS    expiry, once, once-expiry
-- ARGV    limit on each
-- Result  how many topics' once keys were freed, and the expired topics
local EXPIRY, ONCE, ONCE_EXPIRY = unpack(KEYS)
local time = redis.call('TIME')
local now = string.format('%d', time[1] * 1000 + math.floor(time[2] / 1000))

local passed = redis.call('ZRANGEBYSCORE', ONCE_EXPIRY, '-inf', now, 'LIMIT', 0, ARGV[1])
if #passed > 0 then
  redis.call('HDEL', ONCE, unpack(passed))
  redis.call('ZREM', ONCE_EXPIRY, unpack(passed))
end
return {#passed, redis.call('ZRANGEBYSCORE', EXPIRY, '-inf', now, 'LIMIT', 0, ARGV[1])}

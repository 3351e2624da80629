-- Counts a partition at one instant.
--
-- KEYS    state, values, topics, shapes, expiry, usage
-- Result  head, the sizes of the next four, and the usage
local call = redis.call
local head = call('HGET', KEYS[1], 'head')
if not head then return redis.error_reply('GONE from Redis') end
return {head, call('HLEN', KEYS[2]), call('ZCARD', KEYS[3]), call('ZCARD', KEYS[4]), call('ZCARD', KEYS[5]), call('HGETALL', KEYS[6])}

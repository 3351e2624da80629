-- Writes a partition's copy of the registry, if nobody else has since it was read.
--
-- KEYS    state, registry
-- ARGV    the mark it must have, the mark it will have, "append" or "replace",
--         then the records
-- Result  {1} if they were written, else {0}
local state = redis.call('HMGET', KEYS[1], 'head', 'registry')
if not state[1] then return redis.error_reply('GONE from Redis') end
if (state[2] or '0') ~= ARGV[1] then return {0} end
redis.call('HSET', KEYS[1], 'registry', ARGV[2])
if ARGV[3] == 'replace' then redis.call('DEL', KEYS[2]) end
for i = 4, #ARGV do redis.call('RPUSH', KEYS[2], ARGV[i]) end
return {1}

-- Appends to the registry's log if nobody else has since it was read.
--
-- KEYS    registry
-- ARGV    the length it must have, then the records
-- Result  1 if they were appended, else 0
if redis.call('LLEN', KEYS[1]) ~= tonumber(ARGV[1]) then return 0 end
for i = 2, #ARGV do redis.call('RPUSH', KEYS[1], ARGV[i]) end
return 1

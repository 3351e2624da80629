-- Adds or removes the note of an unfinished import. It implements storage.Imports.
--
-- Takes    the keys and the arguments that are named below
-- Returns  the notes that there are afterwards, as {id, note, id, note, ...}

local STATE, IMPORTS = unpack(KEYS)
local id = ARGV[1]
local note = ARGV[2] -- "" to remove it

if not call('HGET', STATE, 'head') then return redis.error_reply(GONE) end
if note == '' then
  call('HDEL', IMPORTS, id)
else
  call('HSETNX', IMPORTS, id, note)
end
return call('HGETALL', IMPORTS)

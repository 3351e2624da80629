-- Notes which unfinished import has added some queues, or removes their notes. It implements storage.Imports.
--
-- Takes    the keys and the argument that are named below, and then any number of queue IDs
-- Returns  the notes that there are afterwards, as {queue ID, import ID, queue ID, import ID, ...}

local STATE, IMPORTS = unpack(KEYS)
local importID = ARGV[1] -- "" to remove the notes

if not call('HGET', STATE, 'head') then return redis.error_reply(GONE) end
for i = 2, #ARGV do
  if importID == '' then
    call('HDEL', IMPORTS, ARGV[i])
  else
    call('HSET', IMPORTS, ARGV[i], importID)
  end
end
return call('HGETALL', IMPORTS)

-- Notes that the histories have been trimmed. It implements storage.Histories.SetTrimmedUpTo.
--
-- Takes    the state of partition 0 as its key; as arguments, a field and the sequence of a registry event
-- Returns  {}

local STATE = KEYS[1]
local field, eventSequence = unpack(ARGV)

if not call('HGET', STATE, 'head') then return redis.error_reply(GONE) end
allowWhenFull() -- Without the note, the servers would repeat the trim for as long as Redis is full.
call('HSET', STATE, field, eventSequence)
return {}

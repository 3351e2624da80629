-- Writes a partition's copy of the registry, unless the copy has changed since the caller read it.
-- It implements AppendRegistry and ReplaceRegistry of storage.RegistryLog.
--
-- Takes    the keys and the arguments that are named below, then the records
-- Returns  {1} if the records were written, and {0} if the copy has another hash

local STATE, REGISTRY = unpack(KEYS)
local expectedHash = ARGV[1]
local newHash = ARGV[2]
local mode = ARGV[3] -- "append" or "replace"
local FIRST_RECORD = 4

local head, registryHash = unpack(call('HMGET', STATE, 'head', REGISTRY_HASH))
if not head then return redis.error_reply(GONE) end
if registryHash ~= expectedHash then return {0} end

-- Removing a subscription is a way to free a full Redis, and a partition whose copy is behind takes no deletes.
allowWhenFull()
call('HSET', STATE, REGISTRY_HASH, newHash)
if mode == 'replace' then call('DEL', REGISTRY) end
for i = FIRST_RECORD, #ARGV do
  call('RPUSH', REGISTRY, ARGV[i])
end
return {1}

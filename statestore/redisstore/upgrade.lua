-- Upgrades one partition from format 1 to format 2, in one step. upgrade.go explains the fence.
-- It does nothing if the partition has been upgraded, or if its registry has changed since it was read.
--
-- Takes    the keys that are named below, then four for each queue: two old names, and their new names
--          the arguments that are named below
-- Returns  an empty list

local FIRST_QUEUE_KEY = 8
local STATE, REGISTRY, DEDUP, DEDUP_EXPIRY, OLD_REGISTRY, OLD_DEDUP, OLD_DEDUP_EXPIRY =
  unpack(KEYS, 1, FIRST_QUEUE_KEY - 1)
local expectedOldHash = ARGV[1]       -- "" for a registry without records
local recordCount = tonumber(ARGV[2]) -- without the fence, if the old registry has it already
local registryHash = ARGV[3]          -- of those records
local fence = ARGV[4]
local fencedHash = ARGV[5]            -- of those records and the fence

local head, newHash, oldHash = unpack(call('HMGET', STATE, 'head', REGISTRY_HASH, 'registry'))
if not head then return redis.error_reply(GONE) end
if newHash or (oldHash or '') ~= expectedOldHash then return {} end

-- A fenced server still sweeps. Under their new names, the dedup keys are out of its reach.
if call('EXISTS', OLD_DEDUP) == 1 then call('RENAME', OLD_DEDUP, DEDUP) end
if call('EXISTS', OLD_DEDUP_EXPIRY) == 1 then call('RENAME', OLD_DEDUP_EXPIRY, DEDUP_EXPIRY) end

-- Moves one of a queue's keys, and leaves a fence under its old name.
local function moveQueueKey(old, new)
  local kind = call('TYPE', old).ok
  if kind == 'hash' or kind == 'zset' then call('RENAME', old, new) end
  call('SET', old, fence)
end
for at = FIRST_QUEUE_KEY, #KEYS, 4 do
  moveQueueKey(KEYS[at], KEYS[at + 2])
  moveQueueKey(KEYS[at + 1], KEYS[at + 3])
end

call('HSET', STATE, REGISTRY_HASH, registryHash, 'registry', fencedHash)
local oldRecords = call('LRANGE', OLD_REGISTRY, 0, -1)
for i = 1, recordCount do
  call('RPUSH', REGISTRY, oldRecords[i])
end
if #oldRecords == recordCount then call('RPUSH', OLD_REGISTRY, fence) end
return {}

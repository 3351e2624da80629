-- Frees the dedup keys of topics whose windows have all passed, and finds values that have
-- expired and histories that need a trim. It implements storage.Engine.Sweep.
--
-- Takes    the keys that are named below, and the most topics for each of the three jobs
-- Returns  {head, registry hash, how many topics' dedup keys were examined, {expired topic, ...},
--          {topic to trim, ...}}

local STATE, EXPIRY, DEDUP, DEDUP_ENTRIES, DEDUP_EXPIRY, HISTORY_EXPIRY = unpack(KEYS)
local limit = ARGV[1]

local head, registryHash = unpack(call('HMGET', STATE, 'head', REGISTRY_HASH))
if not head then return redis.error_reply(GONE) end
local now = readClock()
local nowText = format('%d', now)

-- Reports whether what the hash DEDUP holds for a topic leads to entries.
local function isIndex(stored) return stored and not isFormat1Dedup(stored) and isDedupSound(stored) end

local function freeDedupKeys(topic, index)
  call('HDEL', DEDUP, topic)
  if not isIndex(index) then return end
  local fields = {}
  for slot = 0, countDedupEntries(index) - 1 do
    fields[slot + 1] = dedupField(index, slot)
  end
  call('HDEL', DEDUP_ENTRIES, unpack(fields))
end

-- A commit enters a topic in DEDUP_EXPIRY only with its first key, which saves later puts that work.
-- So a topic that is due may have newer keys, and is then entered again.
local due = call('ZRANGEBYSCORE', DEDUP_EXPIRY, '-inf', nowText, 'LIMIT', 0, limit)
if #due > 0 then
  call('ZREM', DEDUP_EXPIRY, unpack(due)) -- A full Redis lets a script go on whose first write removes data.
  for i, index in ipairs(call('HMGET', DEDUP, unpack(due))) do
    if isIndex(index) and lastDedupDeadline(index) > now then
      call('ZADD', DEDUP_EXPIRY, format('%d', lastDedupDeadline(index)), due[i])
    else
      freeDedupKeys(due[i], index)
    end
  end
end
local expired = call('ZRANGEBYSCORE', EXPIRY, '-inf', nowText, 'LIMIT', 0, limit)
local aged = call('ZRANGEBYSCORE', HISTORY_EXPIRY, '-inf', nowText, 'LIMIT', 0, limit)
return {head, registryHash or '', #due, expired, aged}

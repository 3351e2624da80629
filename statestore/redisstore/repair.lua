-- Implements storage.Repairs but for ReindexQueue. repair.go finds what to look at, and this script
-- decides by what is stored at this instant.
--
-- Takes    the keys that are named below
--          the name of one of the methods below, then that method's arguments
-- Returns  {how many entries it has changed}

local STATE, VALUES, TOPICS, SHAPES, EXPIRY, USAGE, SEQUENCES, TOMBSTONES, HISTORY_TOPICS, HISTORY_EXPIRY = unpack(KEYS)

local head = call('HGET', STATE, 'head')
if not head then return redis.error_reply(GONE) end
local mended = 0

-- Runs a command that returns how many entries it has changed.
local function mend(...) mended = mended + call(...) end

local function indexRecord(topic, expiresAt)
  mend('ZADD', SHAPES, 'CH', 0, shapeKey(topic))
  if expiresAt == '0' then mend('ZREM', EXPIRY, topic) else mend('ZADD', EXPIRY, 'CH', expiresAt, topic) end
end

local methods = {}

-- Removes what would make the other methods fail.
function methods.prepare()
  local types = {
    [TOPICS] = 'zset', [SHAPES] = 'zset', [EXPIRY] = 'zset', [USAGE] = 'hash', [SEQUENCES] = 'hash',
    [TOMBSTONES] = 'hash', [HISTORY_TOPICS] = 'zset', [HISTORY_EXPIRY] = 'zset',
  }
  for key, wanted in pairs(types) do
    if call('TYPE', key).ok ~= wanted then mend('DEL', key) end
  end
  local usage = call('HGETALL', USAGE)
  for i = 1, #usage, 2 do
    local count = usage[i + 1]
    if not find(count, '^[1-9]%d*$') or #count > 15 then mend('HDEL', USAGE, usage[i]) end
  end
  if not find(head, '^%d+$') then
    local _, nowMicros = readClock()
    call('HSET', STATE, 'head', format('%d', nowMicros))
    mended = mended + 1
  end
end

-- Takes three arguments for each record, as named below. A damaged record has "" as its start.
function methods.index()
  for at = 2, #ARGV, 3 do
    local topic, start, expiresAt = unpack(ARGV, at, at + 2)
    local record = call('HGET', VALUES, topic)
    if record then
      mend('ZADD', TOPICS, 'CH', 0, topic)
      if sub(record, 1, #start) ~= start then
        -- A commit has replaced the record since Go read it. That commit took the indexes to be right.
        expiresAt = match(record, '^%d+ (%d+) ')
      end
      if start ~= '' and expiresAt then indexRecord(topic, expiresAt) end
    end
  end
end

-- Takes two arguments for each member of a sorted set: the member, and its topic or "" if it has none.
local function sift(set)
  for at = 2, #ARGV, 2 do
    local member, topic = ARGV[at], ARGV[at + 1]
    if topic == '' or call('HEXISTS', VALUES, topic) == 0 then mend('ZREM', set, member) end
  end
end

function methods.siftShapes() sift(SHAPES) end

function methods.siftExpiry() sift(EXPIRY) end

-- Takes topics that have tombstones.
function methods.listHistories()
  for at = 2, #ARGV do
    mend('ZADD', HISTORY_TOPICS, 0, ARGV[at])
  end
end

-- Takes three arguments for each topic, as named below.
function methods.siftSequences()
  for at = 2, #ARGV, 3 do
    local topic, sequences, isDamaged = unpack(ARGV, at, at + 2)
    local isStillDamaged = isDamaged == '1' and call('HGET', SEQUENCES, topic) == sequences
    if isStillDamaged or call('HEXISTS', VALUES, topic) == 0 then mend('HDEL', SEQUENCES, topic) end
  end
end

-- Takes the arguments that are named below. It counts as one change, or as none if the topic holds another record.
function methods.replace()
  local topic, was, record, expiresAt = unpack(ARGV, 2, 5)
  if (call('HGET', VALUES, topic) or '') ~= was then return end
  call('HDEL', VALUES, topic) -- A full Redis lets a script go on whose first write removes data.
  call('ZREM', TOPICS, topic)
  if record ~= '' then
    call('HSET', VALUES, topic, record)
    call('ZADD', TOPICS, 0, topic)
    indexRecord(topic, expiresAt)
  end
  mended = 1
end

-- Takes the lowest head, then a fingerprint and a number to add for each usage counter.
function methods.adjust()
  if tonumber(ARGV[2]) > tonumber(head) then call('HSET', STATE, 'head', ARGV[2]) end
  for at = 3, #ARGV, 2 do
    if call('HINCRBY', USAGE, ARGV[at], ARGV[at + 1]) <= 0 then call('HDEL', USAGE, ARGV[at]) end
  end
end

methods[ARGV[1]]()
return {mended}

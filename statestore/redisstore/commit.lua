-- Runs transactions on one partition. It implements storage.Engine.Commit, and commit.go builds its
-- arguments. It applies a transaction if every topic is as Go expected. Otherwise it returns what it found,
-- and Go gives the verdict (see guards.go in package storage).
--
-- The script has four parts. This file reads the state and the records. replace.lua ends the script early
-- if the commit only replaces plain values. Otherwise apply.lua changes the topics in memory, and save.lua
-- writes them. Writing comes last, because a script that fails midway keeps what it has written.
--
-- Takes    the keys that are named below, then the keys of each queue (see queue.lua), then those of the
--          histories if any operation asks for one (see archive.lua)
--          the arguments that are named below, then these columns, with one argument for each operation:
--            topic
--            options    commitOptions in JSON, or "" if they are those of the operation before
--            tail       the record from its schema name on (see storage.Record), or that of a delete's tombstone
--            CRC        of the tail
--            sequence   as storage.Sequence.Append writes it, or "". For a restore, all the topic's sequences.
--            dedup      the start of a dedup entry (see dedup.lua), or ""
--          The last two columns are left out if they would be empty.
--
-- Returns  the registry hash, the time in milliseconds, and then three values for each operation.
--          The first is the topic's revision before the operation. The others are:
--            if its transaction was applied   the partition's latest revision, and the last sequence or ""
--            if not                           0, and {schema name, dedup entry, last sequence, record}, each
--                                             or "". The record is 1 if it is known to be damaged.
--          The numbers of the operations that have met damage come last.
--          If the script doubts records (see damage.go), it writes nothing and returns only {{topic, ...}}.
--          If replace.lua has taken the commit, it returns only {the last revision}.

local STATE, VALUES, TOPICS, SHAPES, EXPIRY, USAGE, LOG, LOG_STEPS, SEQUENCES, DEDUP, DEDUP_ENTRIES, DEDUP_EXPIRY =
  unpack(KEYS)
local TOMBSTONES = KEYS[13]
local FIRST_QUEUE_KEY = 14

local entriesPerLogStep = ARGV[1]
local bytesPerLogStep = ARGV[2]
local logStepsKept = tonumber(ARGV[3])
local maxSequences = tonumber(ARGV[4])
local waitsForReplicas = ARGV[5] ~= '0'
local opCount = tonumber(ARGV[6])
local plainPutsHash = ARGV[7] -- see replace.lua
local firstHistoryKey = tonumber(ARGV[8]) -- 0 if no operation asks for history

-- The argument of operation i in a column is ARGV[column + i].
local TOPIC = 8
local OPTIONS = TOPIC + opCount
local TAIL = OPTIONS + opCount
local CRC = TAIL + opCount
local SEQUENCE = CRC + opCount
local DEDUP_KEY = SEQUENCE + opCount

local oldHead, stepEntries, stepBytes, registryHash =
  unpack(call('HMGET', STATE, 'head', 'step-entries', 'step-bytes', REGISTRY_HASH))
if not oldHead then return redis.error_reply(GONE) end
local now, nowMicros = readClock()

-- Returns what a hash holds for each operation's topic.
local function readTopics(key) return call('HMGET', key, unpack(ARGV, TOPIC + 1, TOPIC + opCount)) end

local oldRecords = readTopics(VALUES)

-- The next change gets the revision after this one. Following the clock keeps revisions rising
-- even if a failover loses the head.
local revision = math.max(tonumber(oldHead), nowMicros - 1)

-- Returns the record that has a tail, whose CRC is crc. storage.Record describes it and its checksum.
local function formatRecord(tail, crc, newRevision, expiresAt, storedAt)
  local checksum = (crc + newRevision % 2^32 + expiresAt % 2^32 + storedAt % 2^32) % 2^32
  if newRevision - newRevision % 1000 ~= storedAt * 1000 then
    return format('%d %d %d,%d:', newRevision, expiresAt, checksum, storedAt) .. tail
  end
  if expiresAt == 0 then return format('%d 0 %d:', newRevision, checksum) .. tail end
  return format('%d %d %d:', newRevision, expiresAt, checksum) .. tail
end

-- Appends an entry to the change log, and makes the present revision its ID and the head. changes
-- is {topic, change, topic, change, ...}, and bytes is their total length.
--
-- The log is trimmed in steps, so that no entry has to be read again to learn its size. The state
-- counts the entries and bytes of the step that is being filled. When that step is full, the ID of
-- its last entry joins LOG_STEPS, and the oldest step leaves the log. An entry that is large enough
-- to fill several steps joins the list once for each, and its other bytes count towards the next.
--
-- This keeps one partition within the limits of the whole tenant. logtrim.go does so for all together.
local function appendLog(prev, changes, bytes)
  local head = format('%d', revision)
  call('XADD', LOG, head .. '-0', 'prev', prev, unpack(changes))
  stepEntries = (stepEntries or 0) + 1
  stepBytes = (stepBytes or 0) + bytes
  local stepsFilled = math.floor(math.max(stepEntries / entriesPerLogStep, stepBytes / bytesPerLogStep))
  for _ = 1, math.min(stepsFilled, logStepsKept) do
    local steps = call('RPUSH', LOG_STEPS, head)
    if steps > logStepsKept then
      local lastOfOldestStep = call('LPOP', LOG_STEPS)
      call('XTRIM', LOG, 'MINID', lastOfOldestStep .. '-1')
    end
  end
  if stepsFilled > 0 then
    stepEntries = 0
    stepBytes = math.max(stepBytes - stepsFilled * bytesPerLogStep, 0)
  end
  call('HSET', STATE, 'head', head, 'step-entries', format('%d', stepEntries), 'step-bytes', format('%d', stepBytes))
end

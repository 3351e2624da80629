-- The third part of the commit script. It makes a draft of each topic in memory. If a transaction's topics
-- are as expected, it applies that transaction to their drafts. It writes nothing to Redis.

-- The letters of storage.Action and storage.Removal.
local PUT, DELETE, CHECK, RESTORE = 'p', 'd', 'c', 'b'
local DELETED, EXPIRED = 'd', 'x'
-- The tail of an expiry's tombstone (see storage.NewTombstone), and its CRC.
local EXPIRY_TAIL, EXPIRY_CRC = 'expired - ', 826611984

-- A draft is one topic as the operations so far have left it.
--
--   topic, first                      the topic, and the number of its first operation
--   revision, expiresAt               of its value; 0 if it has none
--   schemaName, fingerprint           of its value; false if it has none
--   oldFingerprint                    the same, for the value in Redis
--   record                            the new record, if the last change stored a value
--
-- The other fields are set only when they are needed, because Lua makes a table of up to eight fields faster:
--
--   oldExpiresAt                      of the value in Redis, if that has a TTL
--   damaged                           true while the topic has a record that is known to be damaged
--   removed                           true if any change removed a value
--   tombstone                         the new tombstone, if the last change was a removal with history
--   sequences, sequencesChanged       see sequences.lua
--   dedupIndex, dedupChanged          see dedup.lua
--   dedupDeadline                     when the first window ends, if the topic had no dedup index
--   queues, queuedChange              where its queues are in KEYS, and its last change in their form

local drafts = {}    -- by topic
local draftList = {} -- in order of first use
for i = 1, opCount do
  local topic = ARGV[TOPIC + i]
  if not drafts[topic] then
    local revision, expiresAt, schemaName, fingerprint = 0, 0, false, false
    local isDamaged = false
    if oldRecords[i] then
      revision, expiresAt, schemaName, fingerprint = readHeader(oldRecords[i])
      if not revision then
        revision, expiresAt, schemaName, fingerprint = UNKNOWN_REVISION, 0, false, false
        isDamaged = true
      end
    end
    local draft = {
      topic = topic, first = i, revision = revision, expiresAt = expiresAt,
      schemaName = schemaName, fingerprint = fingerprint,
      oldFingerprint = fingerprint, record = false,
    }
    if expiresAt > 0 then draft.oldExpiresAt = expiresAt end
    if isDamaged then draft.damaged = true end
    drafts[topic] = draft
    draftList[#draftList + 1] = draft
  end
end

local logChanges = {} -- {topic, change, topic, change, ...}
local logBytes = 0
local anyRestored = false
local historyWrites = {}   -- {function of archive.lua, its arguments...} for each write that save.lua must make
local newDedupEntries = {} -- see dedup.lua

-- These are read for all the topics at once, when the first operation needs them.
local oldSequences, oldDedupIndexes

-- Damaged sequences and dedup keys are forgotten, so that the topic can still be written.
local function loadSequences(i, draft)
  if draft.sequences then return end
  oldSequences = oldSequences or readTopics(SEQUENCES)
  draft.sequences = oldSequences[draft.first] or ''
  if not areSequencesSound(draft.sequences) then
    draft.sequences = ''
    damagedOps[#damagedOps + 1] = i
  end
end

local function loadDedupIndex(i, draft)
  if draft.dedupIndex then return end
  oldDedupIndexes = oldDedupIndexes or readTopics(DEDUP)
  draft.dedupIndex = oldDedupIndexes[draft.first] or ''
  if draft.dedupIndex ~= '' and not isDedupSound(draft.dedupIndex) then
    draft.dedupIndex = ''
    damagedOps[#damagedOps + 1] = i
  elseif isFormat1Dedup(draft.dedupIndex) then
    draft.dedupIndex = convertFormat1Dedup(draft.dedupIndex, newDedupEntries)
    draft.dedupChanged = true
  end
end

-- Returns the sequence and the dedup entry of operation i. Each is "" if the operation has none.
local function keysOf(i, options)
  local sequence = options.action ~= RESTORE and ARGV[SEQUENCE + i] or ''
  return sequence, ARGV[DEDUP_KEY + i] or ''
end

-- Looks up the sequence and the dedup key of operation i. It returns the producer's last sequence, and
-- the entry of the first write with that key. Either is nil if the topic remembers none.
local function lookUpKeys(i, options, draft)
  local sequence, dedup = keysOf(i, options)
  local lastSequence, firstWrite
  if sequence ~= '' then
    loadSequences(i, draft)
    lastSequence = findSequence(draft.sequences, sequence)
  end
  if dedup ~= '' then
    loadDedupIndex(i, draft)
    firstWrite = findDedupEntry(draft.dedupIndex, dedup, now, DEDUP_ENTRIES, newDedupEntries)
  end
  return lastSequence, firstWrite
end

local function registryMatches(options) return not options.registryHash or options.registryHash == registryHash end

local function hasExpectedRevision(draft, options)
  if draft.damaged and options.action == RESTORE then return true end
  if options.minRevision and draft.revision < options.minRevision then return false end
  return not options.belowRevision or draft.revision < options.belowRevision
end

local function hasExpectedSchemaName(draft, options)
  if not draft.schemaName or not options.schemaName or draft.schemaName == options.schemaName then return true end
  return options.typePrefix ~= nil and match(draft.schemaName, '^.*_') == options.typePrefix
end

-- Compares a draft with the fields of storage.Expectation, which are among the options.
local function isAsExpected(draft, options)
  if options.before and now >= options.before then return false end
  if not hasExpectedRevision(draft, options) then
    if options.action == RESTORE then doubt(draft, options) end
    return false
  end
  if not hasExpectedSchemaName(draft, options) then
    doubt(draft, options)
    return false
  end
  return true
end

local function logChange(topic, change)
  local length = #logChanges
  logChanges[length + 1] = topic
  logChanges[length + 2] = change
  logBytes = logBytes + #topic + #change
end

-- Moves a draft's present change to its past, as operation i is about to replace it under the present revision.
local function moveToPast(i, options, draft)
  local present = draft.record or draft.tombstone
  if not present and not draft.removed then
    present = oldRecords[draft.first] or call('HGET', TOMBSTONES, draft.topic)
  end
  if present and draft.revision ~= UNKNOWN_REVISION then
    historyWrites[#historyWrites + 1] = {addToPast, i, options, present, revision}
  end
end

-- Gives a draft the value of operation i.
local function storeValue(i, options, draft, newRevision, expiresAt, storedAt)
  if options.maxPast then moveToPast(i, options, draft) end
  if draft.tombstone then draft.tombstone = nil end
  draft.record = formatRecord(ARGV[TAIL + i], ARGV[CRC + i], newRevision, expiresAt, storedAt)
  if draft.damaged then draft.damaged = nil end
  draft.revision = newRevision
  draft.expiresAt = expiresAt
  draft.schemaName = options.schemaName
  draft.fingerprint = options.fingerprint
  if draft.queues then draft.queuedChange = format(QUEUED_CHANGE, PUT, newRevision) .. (options.sessionKey or '') end
end

local function applyPut(i, options, draft)
  revision = revision + 1
  local expiresAt = options.ttl and now + options.ttl or 0
  if options.keepExpiry and draft.revision > 0 then expiresAt = draft.expiresAt end
  storeValue(i, options, draft, revision, expiresAt, now)
  logChange(draft.topic, draft.record)

  local sequence, dedup = keysOf(i, options)
  if sequence ~= '' then
    draft.sequences = raiseSequence(draft.sequences, sequence, maxSequences)
    draft.sequencesChanged = true
  end
  if dedup ~= '' then
    local deadline = now + (options.dedupWindow or 0)
    if draft.dedupIndex == '' then draft.dedupDeadline = deadline end
    local entry = dedup .. format('%016d%013d', revision, deadline)
    draft.dedupIndex = addDedupEntry(draft.dedupIndex, entry, deadline, newDedupEntries)
    draft.dedupChanged = true
  end
end

local function applyRestore(i, options, draft)
  revision = math.max(revision, options.backupRevision)
  if options.maxPast then revision = revision + 1 end -- The replaced change needs a place that no other has.
  anyRestored = true
  storeValue(i, options, draft, options.backupRevision, options.backupExpiresAt or 0, options.backupStoredAt or 0)
  draft.sequences = ARGV[SEQUENCE + i] or ''
  draft.sequencesChanged = true
end

local function applyRemoval(i, options, draft, removal)
  revision = revision + 1
  if options.maxPast then
    moveToPast(i, options, draft)
    local tail, crc = ARGV[TAIL + i], ARGV[CRC + i]
    if removal == EXPIRED then tail, crc = EXPIRY_TAIL, EXPIRY_CRC end
    draft.tombstone = formatRecord(tail, crc, revision, 0, now)
    historyWrites[#historyWrites + 1] = {listHistory, i, options}
  end
  logChange(draft.topic, format('%s%d', removal, revision))
  draft.revision = 0
  draft.expiresAt = 0
  draft.schemaName = false
  draft.fingerprint = false
  draft.record = false
  draft.removed = true
  draft.damaged = nil
  draft.sequences = ''
  draft.sequencesChanged = true
  if draft.queues then draft.queuedChange = format(QUEUED_CHANGE, removal, revision) end
end

local results = {registryHash or '', now} -- The values of operation i are at 3 * i, 3 * i + 1 and 3 * i + 2.
local optionsOf = {}                      -- by operation

local function applyTxn(first, last)
  for i = first, last do
    local options = optionsOf[i]
    local draft = drafts[ARGV[TOPIC + i]]
    if options.action == PUT then
      applyPut(i, options, draft)
    elseif options.action == DELETE and draft.revision > 0 then
      applyRemoval(i, options, draft, DELETED)
    elseif options.action == RESTORE then
      applyRestore(i, options, draft)
    end
    results[3 * i + 1] = logBytes > 0 and revision or tonumber(oldHead)
  end
end

local function refuseTxn(first, last)
  for i = first, last do
    local draft = drafts[ARGV[TOPIC + i]]
    local lastSequence, firstWrite = lookUpKeys(i, optionsOf[i], draft)
    local record = ''
    if draft.damaged then
      record = 1
    elseif optionsOf[i].action ~= RESTORE and not hasExpectedRevision(draft, optionsOf[i]) then
      record = recordForRefusal(draft)
    end
    results[3 * i + 2] = {draft.schemaName or '', firstWrite or '', lastSequence or '', record}
  end
end

-- Removes a draft's value if it has expired. A check is how a sweep asks for that. An expiry that a put
-- keeps is confirmed too, so that damage to it does not pass into a record with a good checksum.
local function expireIfDue(i, options, draft)
  local seemsExpired = draft.expiresAt > 0 and draft.expiresAt <= now
  if not (seemsExpired or draft.damaged or options.action == CHECK or options.keepExpiry) then return end
  if isUnchanged(draft) then confirmExpiry(draft, options) end
  if draft.expiresAt > 0 and draft.expiresAt <= now then applyRemoval(i, options, draft, EXPIRED) end
end

do
  local options
  local txnStart = 1
  local txnIsAsExpected = true
  for i = 1, opCount do
    if ARGV[OPTIONS + i] ~= '' then options = cjson.decode(ARGV[OPTIONS + i]) end
    optionsOf[i] = options
    local draft = drafts[ARGV[TOPIC + i]]
    if options.damagedRecord and i == draft.first and redis.sha1hex(oldRecords[i] or '-') == options.damagedRecord then
      draft.damaged = true
      draft.schemaName = false
    end
    if draft.damaged then damagedOps[#damagedOps + 1] = i end

    -- An operation with an outdated registry leaves an expired value in place, because that operation
    -- may not name all the queues that must get the expiry.
    if registryMatches(options) then
      if options.queues then draft.queues = options.queues end
      expireIfDue(i, options, draft)
    else
      txnIsAsExpected = false
    end
    local lastSequence, firstWrite = lookUpKeys(i, options, draft)
    if firstWrite then txnIsAsExpected = false end
    if lastSequence and not isSequenceAbove(ARGV[SEQUENCE + i], lastSequence) then txnIsAsExpected = false end
    if not isAsExpected(draft, options) then txnIsAsExpected = false end
    results[3 * i] = draft.revision
    results[3 * i + 1] = 0
    results[3 * i + 2] = lastSequence or ''

    if not options.continuesTxn then
      if txnIsAsExpected then applyTxn(txnStart, i) else refuseTxn(txnStart, i) end
      txnStart = i + 1
      txnIsAsExpected = true
    end
  end
end

if #doubtedTopics > 0 then return {doubtedTopics} end
for _, i in ipairs(damagedOps) do
  results[#results + 1] = i
end

-- The last part of the commit script. It writes the drafts, the histories, the queues and the change log.

for topic, expiresAt in pairs(mendedExpiries) do
  call('ZREM', EXPIRY, topic)
  if expiresAt > 0 then call('ZADD', EXPIRY, format('%d', expiresAt), topic) end
end

if #logChanges == 0 and not anyRestored then
  -- Nothing has changed. But a refusal such as a duplicate vouches for an earlier write, and the WAIT
  -- that follows this script covers earlier writes only if this connection makes a new one.
  if waitsForReplicas then
    allowWhenFull()
    call('HSET', STATE, 'head', oldHead)
  end
  return results
end

-- Each of these lists holds the arguments of one command, so that all the topics share that command.
local setRecords, removeTopics, removeShapes, addTopics, addShapes = {}, {}, {}, {}, {}
local addExpiries, removeExpiries, setSequences, removeSequences = {}, {}, {}, {}
local setDedupIndexes, addDedupExpiries, setTombstones, removeTombstones = {}, {}, {}, {}
local usageDeltas = {} -- by fingerprint

-- Adds one or two arguments to a list.
local function add(list, first, second)
  local length = #list
  list[length + 1] = first
  list[length + 2] = second
end

for _, draft in ipairs(draftList) do
  local topic = draft.topic
  if draft.record then
    add(setRecords, topic, draft.record)
    if not draft.oldFingerprint then -- The topic is new.
      add(addTopics, '0', topic)
      add(addShapes, '0', shapeKey(topic))
    end
  elseif draft.removed then
    add(removeTopics, topic)
    add(removeShapes, shapeKey(topic))
  end

  if draft.tombstone then
    add(setTombstones, topic, draft.tombstone)
  elseif not oldRecords[draft.first] and not isUnchanged(draft) then
    add(removeTombstones, topic) -- Even without history, as one may be left from when the topic had it.
  end

  if draft.expiresAt ~= (draft.oldExpiresAt or 0) then
    if draft.expiresAt > 0 then
      add(addExpiries, format('%d', draft.expiresAt), topic)
    else
      add(removeExpiries, topic)
    end
  end

  local old, new = draft.oldFingerprint, draft.fingerprint
  if old ~= new then
    if old then usageDeltas[old] = (usageDeltas[old] or 0) - 1 end
    if new then usageDeltas[new] = (usageDeltas[new] or 0) + 1 end
  end

  if draft.sequencesChanged then
    if draft.sequences == '' then add(removeSequences, topic) else add(setSequences, topic, draft.sequences) end
  end
  if draft.dedupChanged then add(setDedupIndexes, topic, draft.dedupIndex) end
  if draft.dedupDeadline then add(addDedupExpiries, format('%d', draft.dedupDeadline), topic) end
end

-- Runs a command with a list of arguments, unless the list is empty.
local function write(command, key, list)
  local MAX_ARGUMENTS = 2000 -- unpack fails on several thousand values.
  for from = 1, #list, MAX_ARGUMENTS do
    call(command, key, unpack(list, from, math.min(from + MAX_ARGUMENTS - 1, #list)))
  end
end

-- A full Redis judges a script by its first write: it refuses one that adds data, and after any other
-- it lets the script finish. The records come first, so a commit with a put is refused whole, and a
-- commit of only deletes still passes.
write('HSET', VALUES, setRecords)
write('HDEL', VALUES, removeTopics)
write('ZREM', TOPICS, removeTopics)
write('ZREM', SHAPES, removeShapes)
write('ZADD', TOPICS, addTopics)
write('ZADD', SHAPES, addShapes)
write('ZADD', EXPIRY, addExpiries)
write('ZREM', EXPIRY, removeExpiries)
write('HSET', SEQUENCES, setSequences)
write('HDEL', SEQUENCES, removeSequences)
write('HSET', DEDUP, setDedupIndexes)
write('HSET', DEDUP_ENTRIES, newDedupEntries)
write('ZADD', DEDUP_EXPIRY, addDedupExpiries)
write('HSET', TOMBSTONES, setTombstones)
write('HDEL', TOMBSTONES, removeTombstones)
for _, historyWrite in ipairs(historyWrites) do
  historyWrite[1](unpack(historyWrite, 2))
end
for fingerprint, delta in pairs(usageDeltas) do
  if delta ~= 0 then
    local count = call('HINCRBY', USAGE, fingerprint, delta)
    -- A damaged record can name a fingerprint that no value has.
    if count <= 0 then call('HDEL', USAGE, fingerprint) end
  end
end

if #KEYS >= FIRST_QUEUE_KEY and firstHistoryKey ~= FIRST_QUEUE_KEY then
  local topicsByQueue = {} -- by where the queue starts in KEYS
  for _, draft in ipairs(draftList) do
    if draft.queuedChange then
      for firstKey in string.gmatch(draft.queues, '%d+') do
        topicsByQueue[firstKey] = topicsByQueue[firstKey] or {}
        add(topicsByQueue[firstKey], draft.topic)
      end
    end
  end
  for firstKey, topics in pairs(topicsByQueue) do
    local queue = openQueue(tonumber(firstKey), VALUES, now)
    queue.preload(topics)
    for _, topic in ipairs(topics) do
      local draft = drafts[topic]
      queue.add(queue.load(topic), draft.queuedChange, oldRecords[draft.first])
    end
    queue.save()
  end
end

local prev = oldHead
if anyRestored then
  -- A restore logs no change. Point prev at an ID that does not exist, so that watchers see a gap and
  -- reset. The entry's own ID must be above that one.
  prev = format('%d', oldHead + 1)
  revision = revision + 2
end
appendLog(prev, logChanges, logBytes)
return results

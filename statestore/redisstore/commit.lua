-- Runs transactions on one partition. It decides everything first and writes
-- last, because a script that fails keeps what it has already written.
--
-- KEYS    state, values, topics, shapes, expiry, usage, log, marks, counters,
--         once, once-expiry, then those of each queue
-- ARGV    log step in entries, log step in bytes, log steps kept, most counters,
--         most once keys, replicas to wait for, the mark if all operations are
--         plain (see below) or ""; then for each operation
--           flags, topic, record from its label on
--         and for each flag after the action (p, d, c or b), in this order
--           m  the registry's mark, or "" for any; it holds until the next m
--           t  TTL in ms
--           o  once key, digests and note, window in ms
--           r  revision; -1 for absent, -2 for present
--           l  (nothing) a stored value must have the same label
--           n  counter key, counter in 19 digits
--           k  a backup's revision, expiry and counters
--           q  the lane or "", and where the topic's queues start in KEYS, with commas
--           +  (nothing) the next operation is in the same transaction
-- Result  for each operation: verdict * 2 + existed, revision, and the stored
--         label, the first write's note or the counter's high water. Or, if all
--         were plain replacements, only the last revision.
local STATE, VALUES, TOPICS, SHAPES, EXPIRY, USAGE, LOG, MARKS, COUNTERS, ONCE, ONCE_EXPIRY = unpack(KEYS)
local PASSED, DUPLICATE, KEY_REUSED, REVISION_MISMATCH, LABEL_MISMATCH, STALE_COUNTER, OTHER_REGISTRY = 0, 1, 2, 3, 4, 5, 6
local call, find, format, match, sub = redis.call, string.find, string.format, string.match, string.sub

local state = call('HMGET', STATE, 'head', 'step-entries', 'step-bytes', 'registry')
if not state[1] then return redis.error_reply('GONE from Redis') end
local time = call('TIME')
local micros = time[1] * 1000000 + time[2]
local now = math.floor(micros / 1000)
-- Following the clock keeps revisions rising even if a failover loses the head.
local revision = math.max(tonumber(state[1]), micros - 1)

local function appendLog(prev, bytes, ...)
  local head = format('%d', revision)
  call('XADD', LOG, head .. '-0', 'prev', prev, ...)
  -- The log is trimmed in steps, so that no entry is read again for its size. Marks
  -- holds the last ID of each full step, once for each step's worth that it took.
  local stepEntries, stepBytes, kept = (state[2] or 0) + 1, (state[3] or 0) + bytes, tonumber(ARGV[3])
  for _ = 1, math.min(kept, math.max(stepEntries / ARGV[1], stepBytes / ARGV[2])) do
    if call('RPUSH', MARKS, head) > kept then
      call('XTRIM', LOG, 'MINID', call('LPOP', MARKS) .. '-1')
    end
    stepEntries, stepBytes = 0, 0
  end
  call('HSET', STATE, 'head', head, 'step-entries', format('%d', stepEntries), 'step-bytes', format('%d', stepBytes))
end

-- A plain operation is a put by itself, with no TTL, no queue and no guard but the mark and the
-- label. If it replaces a lasting value of its own label and tag, it passes, and
-- touches no index or counter. A commit of only such takes a third of the time.
if ARGV[7] == (state[4] or '0') then
  local topics, changes, bytes, kind, lasting = {}, {}, 0, nil, nil
  for at = 9, #ARGV, 3 do topics[#topics + 1] = ARGV[at] end
  for i, old in ipairs(call('HMGET', VALUES, unpack(topics))) do
    local tail, from = ARGV[7 + 3 * i], old and find(old, ' ', 1, true)
    if not kind or sub(tail, 1, #kind) ~= kind then
      kind = match(tail, '^[^ ]+ [^ ]+ ')
      lasting = ' 0 ' .. kind
    end
    if not from or sub(old, from, from + #lasting - 1) ~= lasting then break end
    local record = format('%d 0 ', revision + i) .. tail
    changes[2 * i - 1], changes[2 * i], bytes = topics[i], record, bytes + #topics[i] + #record
  end
  if #changes == 2 * #topics then
    revision = revision + #topics
    call('HSET', VALUES, unpack(changes))
    appendLog(state[1], bytes, unpack(changes))
    return {revision}
  end
end

local ops, topics, at, otherRegistry = {}, {}, 8, ARGV[7] ~= '' and ARGV[7] ~= (state[4] or '0')
local function arg()
  at = at + 1
  return ARGV[at - 1]
end
while ARGV[at] do
  local flags = ARGV[at]
  -- A table that grows is built anew, so these name their usual fields from the start.
  local op = {action = flags, topic = ARGV[at + 1], tail = ARGV[at + 2], otherRegistry = false, label = nil, tag = nil}
  at = at + 3
  if #flags > 1 then
    op.action = sub(flags, 1, 1)
    if find(flags, 'm', 2, true) then
      local mark = arg()
      otherRegistry = mark ~= '' and mark ~= (state[4] or '0')
    end
    if find(flags, 't', 2, true) then op.ttl = tonumber(arg()) end
    if find(flags, 'o', 2, true) then op.once = arg(); op.window = tonumber(arg()) end
    if find(flags, 'r', 2, true) then op.revision = tonumber(arg()) end
    if find(flags, 'n', 2, true) then op.counterKey = arg(); op.counter = arg() end
    if find(flags, 'k', 2, true) then op.backup = tonumber(arg()); op.expires = tonumber(arg()); op.counters = arg() end
    if find(flags, 'q', 2, true) then op.lane = arg(); op.queues = arg() end
    op.sameLabel, op.continued = find(flags, 'l', 2, true), find(flags, '+', 2, true)
  end
  op.otherRegistry, op.label, op.tag = otherRegistry, match(op.tail, '^([^ ]+) ([^ ]+) ')
  ops[#ops + 1] = op
  topics[#ops] = op.topic
end

-- A slot is one topic as the operations so far have left it.
local slots, touched = {}, {}
for i, record in ipairs(call('HMGET', VALUES, unpack(topics))) do
  local op = ops[i]
  if not slots[op.topic] then
    local slot = {topic = op.topic, revision = 0, expires = 0, label = nil, tag = nil, oldTag = nil, oldExpires = nil, record = nil, changed = nil}
    if record then
      local stored, expires, label, tag = match(record, '^(%d+) (%d+) ([^ ]+) ([^ ]+) ')
      if not stored then
        return redis.error_reply('DAMAGED the record of ' .. op.topic .. ' does not parse')
      end
      slot.revision, slot.expires, slot.label, slot.tag = tonumber(stored), tonumber(expires), label, tag
      slot.oldTag, slot.oldExpires, slot.oldRecord = tag, slot.expires, KEYS[12] and record
    end
    slots[op.topic], touched[#touched + 1] = slot, slot
  end
end

local entry, entryBytes = {'prev', state[1]}, 0
local function log(slot, change)
  local n = #entry
  entry[n + 1], entry[n + 2] = slot.topic, change
  entryBytes = entryBytes + #slot.topic + #change
  slot.changed = true
end

local function remove(slot, reason)
  revision = revision + 1
  log(slot, format('%s%d', reason, revision))
  slot.revision, slot.expires, slot.label, slot.tag, slot.record = 0, 0, nil, nil, nil
  slot.counters, slot.countersChanged = '', true
  if slot.queues then slot.change = format('%s%016d', reason, revision) end
end

-- A topic's once keys, oldest first, are each: a space, key (22 characters), two
-- digests and a note (11 each), revision (16 digits), deadline in ms (13 digits).
local ONCE_SIZE = 85
local function deadlineAt(once, start) return tonumber(sub(once, start + 72, start + 84)) end

local function checkOnce(op, slot)
  slot.once = slot.once or call('HGET', ONCE, slot.topic) or ''
  local once, key = slot.once, ' ' .. sub(op.once, 1, 22)
  local start = find(once, key, 1, true)
  while start and deadlineAt(once, start) <= now do
    start = find(once, key, start + ONCE_SIZE, true)
  end
  if not start then return PASSED end
  local same = sub(once, start + 23, start + 33) == sub(op.once, 23, 33) or sub(once, start + 34, start + 44) == sub(op.once, 34, 44)
  return same and DUPLICATE or KEY_REUSED, tonumber(sub(once, start + 56, start + 71)), same and sub(once, start + 45, start + 55)
end

local function addOnce(op, slot)
  local once, start = slot.once, 1
  while start <= #once and (#once - start + 1 >= ARGV[5] * ONCE_SIZE or deadlineAt(once, start) <= now) do
    start = start + ONCE_SIZE
  end
  slot.once = sub(once, start) .. ' ' .. op.once .. format('%016d%013d', revision, now + op.window)
  slot.onceDeadline = math.max(slot.onceDeadline or 0, now + op.window)
end

-- A topic's counters, least recently raised first, are each " <key> <19 digits>".
-- A Lua number cannot hold one, and Lua compares strings by the locale.
local function above(a, b)
  local highA, highB = tonumber(sub(a, 1, 10)), tonumber(sub(b, 1, 10))
  return highA > highB or highA == highB and tonumber('1' .. sub(a, 11)) > tonumber('1' .. sub(b, 11))
end

local function otherCounters(op, slot)
  slot.counters = slot.counters or call('HGET', COUNTERS, slot.topic) or ''
  local others, highWater = {}, nil
  for key, value in string.gmatch(slot.counters, ' ([^ ]+) (%d+)') do
    if key == op.counterKey then highWater = value else others[#others + 1] = ' ' .. key .. ' ' .. value end
  end
  return others, highWater
end

local function family(label) return match(label, '^.*_') end

local function check(op, slot)
  if op.otherRegistry then return OTHER_REGISTRY end
  if op.once then
    local verdict, first, note = checkOnce(op, slot)
    if verdict ~= PASSED then return verdict, first, note end
  end
  local want = op.revision
  if want and not (want == slot.revision or want == -1 and slot.revision == 0 or want == -2 and slot.revision > 0) then
    return REVISION_MISMATCH
  end
  if op.backup and (op.backup <= slot.revision or op.expires > 0 and op.expires <= now) then return REVISION_MISMATCH end
  if op.label and slot.label and op.label ~= slot.label and (op.sameLabel or family(op.label) ~= family(slot.label)) then
    return LABEL_MISMATCH, nil, slot.label
  end
  if op.counter then
    local highWater
    op.others, highWater = otherCounters(op, slot)
    return highWater and not above(op.counter, highWater) and STALE_COUNTER or PASSED, nil, highWater
  end
  return PASSED
end

local function put(op, slot)
  revision = revision + 1
  slot.revision, slot.expires = revision, op.ttl and now + op.ttl or 0
  slot.label, slot.tag = op.label, op.tag
  slot.record = format('%d %d ', revision, slot.expires) .. op.tail
  log(slot, slot.record)
  if slot.queues then slot.change = format('p%016d', revision) .. op.lane end
  if op.once then addOnce(op, slot) end
  if op.counter then
    local others = op.others
    others[#others + 1] = ' ' .. op.counterKey .. ' ' .. op.counter
    slot.counters, slot.countersChanged = table.concat(others, '', math.max(1, #others - ARGV[4] + 1)), true
  end
end

local restored = false
local function restore(op, slot)
  revision, restored = math.max(revision, op.backup), true
  slot.revision, slot.expires, slot.label, slot.tag = op.backup, op.expires, op.label, op.tag
  slot.record = format('%d %d ', op.backup, op.expires) .. op.tail
  slot.counters, slot.countersChanged = op.counters, true
  if slot.queues then slot.change = format('p%016d', op.backup) .. op.lane end
end

local results, first, passed = {}, 1, true
for i, op in ipairs(ops) do
  local slot = slots[op.topic]
  -- Only an operation that knows the registry knows which queues to tell of an expiry.
  if not op.otherRegistry then
    slot.queues = op.queues or slot.queues
    if slot.expires > 0 and slot.expires <= now then remove(slot, 'x') end
  end
  local verdict, firstRevision, detail = check(op, slot)
  passed = passed and verdict == PASSED
  results[3 * i - 2] = verdict * 2 + (slot.revision > 0 and 1 or 0)
  results[3 * i - 1], results[3 * i] = firstRevision or slot.revision, detail or ''
  if not op.continued then
    for k = first, passed and i or 0 do
      op, slot = ops[k], slots[ops[k].topic]
      if op.action == 'p' then
        put(op, slot)
        results[3 * k - 1] = revision
      elseif op.action == 'd' then
        if slot.revision > 0 then remove(slot, 'd') end
        results[3 * k - 1] = #entry > 2 and revision or tonumber(state[1])
      elseif op.action == 'b' then
        restore(op, slot)
      end
    end
    first, passed = i + 1, true
  end
end
if restored then -- The entry follows one that never was.
  entry[2], revision = format('%d', state[1] + 1), revision + 2
elseif #entry == 2 then
  -- A retry's answer vouches for an earlier write, and WAIT covers that only after a new one.
  if ARGV[6] ~= '0' then call('HSET', STATE, 'head', state[1]) end
  return results
end

-- Writes are gathered so that each key takes one command.
local order, pending, usage = {}, {}, {}
local function write(command, key, a, b)
  local args = pending[command .. key]
  if not args then
    args = {command, key}
    pending[command .. key], order[#order + 1] = args, args
  end
  local n = #args
  args[n + 1], args[n + 2] = a, b
end
local records = {}
for _, slot in ipairs(touched) do
  local topic = slot.topic
  if slot.record then
    records[#records + 1] = topic
    records[#records + 1] = slot.record
    if not slot.oldTag then
      write('ZADD', TOPICS, '0', topic)
      write('ZADD', SHAPES, '0', shapeKey(topic))
    end
  elseif slot.changed then
    write('HDEL', VALUES, topic)
    write('ZREM', TOPICS, topic)
    write('ZREM', SHAPES, shapeKey(topic))
  end
  if slot.expires ~= (slot.oldExpires or 0) then
    if slot.expires > 0 then write('ZADD', EXPIRY, format('%d', slot.expires), topic) else write('ZREM', EXPIRY, topic) end
  end
  if slot.tag ~= slot.oldTag then
    if slot.tag then usage[slot.tag] = (usage[slot.tag] or 0) + 1 end
    if slot.oldTag then usage[slot.oldTag] = (usage[slot.oldTag] or 0) - 1 end
  end
  if slot.countersChanged then
    if slot.counters == '' then write('HDEL', COUNTERS, topic) else write('HSET', COUNTERS, topic, slot.counters) end
  end
  if slot.onceDeadline then
    write('HSET', ONCE, topic, slot.once)
    local deadline = math.max(slot.onceDeadline, tonumber(call('ZSCORE', ONCE_EXPIRY, topic) or 0))
    write('ZADD', ONCE_EXPIRY, format('%d', deadline), topic)
  end
end

-- A full Redis refuses a script's first write or none, so deletes alone still pass.
if #records > 0 then call('HSET', VALUES, unpack(records)) end
for _, args in ipairs(order) do call(unpack(args)) end
for tag, change in pairs(usage) do
  if change ~= 0 and call('HINCRBY', USAGE, tag, change) == 0 then call('HDEL', USAGE, tag) end
end

local queued = {}
for _, slot in ipairs(KEYS[12] and touched or {}) do
  for at in string.gmatch(slot.change and slot.queues or '', '%d+') do
    queued[at] = queued[at] or {}
    table.insert(queued[at], slot.topic)
  end
end
for at, changed in pairs(queued) do
  local q = openQueue(tonumber(at), now)
  q.load(changed)
  for _, topic in ipairs(changed) do q.add(q.item(topic), slots[topic].change, slots[topic].oldRecord) end
  q.save()
end

appendLog(entry[2], entryBytes, unpack(entry, 3))
return results

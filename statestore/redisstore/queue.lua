-- A library for save.lua and work.lua: the state of a queue, and the steps that change it.
-- storage.Queues gives the rules, and boltstore's queue.go has the same steps under the same names.
--
-- A queue has seven keys, which a script is given in this order:
--
--   name here     key ends in  holds
--   ITEMS         entries      hash: topic -> item (see below)
--   DUE           schedule     sorted set: topics by their due time
--   SINCE         since        sorted set: topics by when they began to wait
--   LEASED        leased       sorted set: topics by the end of their lease
--   SESSIONS      lanes        sorted set, by text: "<session key><revision in 16 digits><topic>"
--   DEAD_LETTERS  dead         hash: topic -> dead letter (see storage.Delivery.Append)
--   DEAD_TOPICS   dead-list    sorted set, by text: the topics that have dead letters
--
-- An item is one topic in the queue. It is stored as these fields with spaces between them. A field
-- without a value is "-", except for the last, which is then empty.
--
--   due        when a lease next looks at the topic. For a leased topic, that is the end of the lease.
--              A topic that waits for its turn in a session has no due time.
--   since      when the topic began to wait for its oldest change
--   next       the newest change, if that has not been delivered
--   nextSince  what since becomes when the change in flight ends
--   inFlight   the change that has been delivered but not finished. The other fields describe it.
--   count      how often it has been delivered
--   firstAt    when it was first delivered
--   lastAt     when it was last delivered
--   token      that of the last lease, even if the lease has run out. An abandoned change has none.
--   record     a copy of its record, made only when a newer change replaces the stored one
--
-- A queued change, such as next or inFlight, is a letter, the revision in 16 digits, and then the
-- session key if it has one. The letter is p (put), d (deleted) or x (expired). The value of a put
-- stays in the partition. The letter u is for storage.Unreadable.
--
-- due, since and nextSince are by the queue clock, and the other times by Redis's clock.

local NONE = '-'
local QUEUED_CHANGE = '%s%016d' -- for format: the letter and the revision
local REVISION_END = 17         -- the position of the revision's last digit in a queued change

local UNREADABLE = 'u0000000000000000'
local SESSION_KEY_SIZE = 22     -- storage.SessionKeySize
local QUEUE_CLOCK = 'queue-clock' -- the field of the partition's state that holds "<last reading> <lead>"

local queueClock -- {now, lead, hasStepped, isSaved}, once it has been read

-- Reads the queue clock, which storage.Queues explains. KEYS[1] must be the partition's state.
local function readQueueClock(redisNow)
  if queueClock then return queueClock end
  local last, lead = match(call('HGET', KEYS[1], QUEUE_CLOCK) or '', '^(%d+) (%d+)$')
  last, lead = tonumber(last or 0), tonumber(lead or 0)
  local now = math.max(redisNow + lead, last)
  local hasStepped = redisNow + lead < last
  queueClock = {now = now, lead = now - redisNow, hasStepped = hasStepped, isSaved = now == last and not hasStepped}
  return queueClock
end

local function saveQueueClock()
  if queueClock.isSaved then return end
  call('HSET', KEYS[1], QUEUE_CLOCK, format('%d %d', queueClock.now, queueClock.lead))
  queueClock.isSaved = true
end

local function isQueuedChange(text)
  return (#text == REVISION_END or #text == REVISION_END + SESSION_KEY_SIZE)
    and find(text, '^[pdxu]%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d') ~= nil
end

-- Reports whether an item has the fields that its changes need, and no others.
local function isWellFormed(item)
  if item.due ~= NONE and not tonumber(item.due) then return false end
  if item.next == NONE then
    if item.nextSince ~= NONE or item.inFlight == NONE then return false end
  elseif not (isQueuedChange(item.next) and tonumber(item.nextSince)) then
    return false
  end
  if item.inFlight == NONE then return item.token == NONE end
  return isQueuedChange(item.inFlight) and item.due ~= NONE and find(item.count .. item.firstAt .. item.lastAt, '^%d+$')
end

-- Opens the queue whose keys start at KEYS[firstKey]. VALUES is the key of the partition's records.
-- Items are changed in memory. A step that changes an item sets item.changed, and queue.save then
-- writes the item.
local function openQueue(firstKey, VALUES, redisNow)
  local ITEMS, DUE, SINCE, LEASED, SESSIONS, DEAD_LETTERS, DEAD_TOPICS = unpack(KEYS, firstKey, firstKey + 6)
  local nowText = format('%d', readQueueClock(redisNow).now)
  local queue = {}
  local items = {}    -- the loaded ones, by topic
  local itemList = {} -- the same, in order of loading

  -- Adds a topic's item to the loaded ones. stored is false if the topic is not in the queue.
  -- A damaged item reads as if the topic were not in the queue, and has the field damaged.
  local function parseItem(topic, stored)
    local item = {
      topic = topic, changed = false,
      due = NONE, since = NONE, next = NONE, nextSince = NONE,
      inFlight = NONE, count = NONE, firstAt = NONE, lastAt = NONE, token = NONE, record = '',
      oldDue = NONE, oldSince = NONE, oldToken = NONE, -- as Redis has them
    }
    if stored then
      local recordAt
      item.due, item.since, item.next, item.nextSince,
      item.inFlight, item.count, item.firstAt, item.lastAt, item.token, recordAt =
        match(stored, '^([%d-]+) (%d+) ([^ ]+) ([%d-]+) ([^ ]+) ([^ ]+) ([^ ]+) ([^ ]+) ([^ ]+) ()')
      if not (recordAt and isWellFormed(item)) then
        item = parseItem(topic, false)
        item.damaged = true
        return item
      end
      item.record = sub(stored, recordAt)
      item.oldDue = item.due
      item.oldSince = item.since
      item.oldToken = item.token
    end
    items[topic] = item
    itemList[#itemList + 1] = item
    return item
  end

  -- Loads several topics' items in one call, which saves queue.load a call for each.
  function queue.preload(topics)
    for i, stored in ipairs(call('HMGET', ITEMS, unpack(topics))) do
      if not items[topics[i]] then parseItem(topics[i], stored) end
    end
  end

  -- Returns a topic's item. If the topic is not in the queue, the item's since is NONE.
  function queue.load(topic)
    return items[topic] or parseItem(topic, call('HGET', ITEMS, topic))
  end

  -- The session entry of a change in flight has this in place of its revision. That change thus stays
  -- first in its session, even if a change with an older revision is restored.
  local IN_FLIGHT_REVISION = '0000000000000000'

  -- Returns the member of SESSIONS for one of an item's changes. revision overrides the change's own.
  local function sessionEntry(item, change, revision)
    return sub(change, REVISION_END + 1) .. (revision or sub(change, 2, REVISION_END)) .. item.topic
  end
  queue.sessionEntry = sessionEntry

  -- Reports whether a member of SESSIONS stands for one of an item's changes.
  local function ownsEntry(item, entry)
    return entry == sessionEntry(item, item.next) or entry == sessionEntry(item, item.inFlight, IN_FLIGHT_REVISION)
  end

  local ENTRY_TOPIC_AT = SESSION_KEY_SIZE + REVISION_END -- where the topic starts in a member of SESSIONS

  -- Returns the entry whose turn it is in a session, or nil if the session is empty. If that entry's
  -- topic was waiting for its turn, it becomes due now. Entries that damage has left behind are removed.
  local function wakeFirstInSession(sessionKey)
    while true do
      -- A digit follows the key in every entry, and "~" sorts after the digits.
      local entry = call('ZRANGEBYLEX', SESSIONS, '[' .. sessionKey, '(' .. sessionKey .. '~', 'LIMIT', 0, 1)[1]
      if not entry then return nil end
      local first = queue.load(sub(entry, ENTRY_TOPIC_AT))
      if first.since == NONE then -- Its item is damaged or missing, which a lease deals with.
        call('ZADD', DUE, 'NX', nowText, first.topic)
        return entry
      end
      if ownsEntry(first, entry) then
        if first.due == NONE then
          first.due = nowText
          first.changed = true
        end
        return entry
      end
      call('ZREM', SESSIONS, entry)
    end
  end

  -- Removes one of an item's changes from its session, if it has a session.
  local function leaveSession(item, change, revision)
    local hasSession = #change > REVISION_END
    if not hasSession then return end
    call('ZREM', SESSIONS, sessionEntry(item, change, revision))
    wakeFirstInSession(sub(change, REVISION_END + 1))
  end

  -- Removes every trace of a topic whose item is damaged or missing. Only the item knew the topic's
  -- sessions, so this reads them all.
  function queue.purge(item)
    local PAGE = 1000
    local entries = {}
    for from = 0, call('ZCARD', SESSIONS) - 1, PAGE do
      for _, entry in ipairs(call('ZRANGE', SESSIONS, from, from + PAGE - 1)) do
        if sub(entry, ENTRY_TOPIC_AT) == item.topic then entries[#entries + 1] = entry end
      end
    end
    for _, entry in ipairs(entries) do
      call('ZREM', SESSIONS, entry)
      wakeFirstInSession(sub(entry, 1, SESSION_KEY_SIZE))
    end
    for _, index in ipairs({DUE, SINCE, LEASED}) do
      call('ZREM', index, item.topic)
    end
    item.damaged = false
    item.changed = true
  end

  -- Ends the item's change in flight. The next change, if there is one, becomes due now.
  function queue.finish(item)
    leaveSession(item, item.inFlight, IN_FLIGHT_REVISION)
    item.inFlight = NONE
    item.count = NONE
    item.firstAt = NONE
    item.lastAt = NONE
    item.token = NONE
    item.record = ''
    item.due = item.next == NONE and NONE or nowText
    item.since = item.nextSince
    item.changed = true
  end

  -- Makes change the item's next change. replaced is the record that the change has replaced in the
  -- partition, or nil.
  function queue.add(item, change, replaced)
    if item.damaged then queue.purge(item) end
    if item.next ~= NONE then
      leaveSession(item, item.next)
    else
      item.nextSince = nowText
      -- The worker may still peek at the record or dead-letter it.
      if item.token ~= NONE then item.record = replaced or '' end
    end
    item.next = change
    item.changed = true
    local hasSession = #change > REVISION_END
    if hasSession then call('ZADD', SESSIONS, 0, sessionEntry(item, change)) end
    -- The new change supersedes one that waits for a retry.
    if item.inFlight ~= NONE and item.token == NONE then queue.finish(item) end
    if item.due == NONE then item.due = nowText end
    if item.since == NONE then item.since = nowText end
  end

  -- Puts the item's next change in flight. If it is not that change's turn in its session, this
  -- returns false, and the item is not due until leaveSession wakes it.
  function queue.start(item)
    item.changed = true
    local hasSession = #item.next > REVISION_END
    if hasSession then
      local entry = sessionEntry(item, item.next)
      if wakeFirstInSession(sub(item.next, REVISION_END + 1)) ~= entry then
        item.due = NONE
        return false
      end
      call('ZREM', SESSIONS, entry)
      call('ZADD', SESSIONS, 0, sessionEntry(item, item.next, IN_FLIGHT_REVISION))
    end
    item.inFlight = item.next
    item.count = '0'
    item.firstAt = format('%d', redisNow)
    item.next = NONE
    item.nextSince = NONE
    return true
  end

  -- Returns in full the change that the item has in flight, or is about to. The form is that of
  -- storage.Change.Append. A put whose value is missing, or is nothing like a record, gives UNREADABLE.
  function queue.readChange(item, change)
    if sub(change, 1, 1) ~= 'p' then return sub(change, 1, REVISION_END) end
    local record = item.record ~= '' and item.record or call('HGET', VALUES, item.topic) or ''
    return find(record, '^%d') and record or UNREADABLE
  end

  -- Makes the item's change in flight the topic's dead letter, and finishes that change. If change is
  -- given, the letter holds that in its place.
  function queue.deadLetter(item, reason, change)
    change = change or queue.readChange(item, item.inFlight)
    local letter = table.concat({item.count, item.firstAt, item.lastAt, format('%d', redisNow), reason, change}, ' ')
    call('HSET', DEAD_LETTERS, item.topic, letter)
    call('ZADD', DEAD_TOPICS, 0, item.topic)
    queue.finish(item)
  end

  -- Writes the changed items and updates the indexes. It deletes an item that has no change left.
  function queue.save()
    -- A batch is {command, key, arguments...}, so that many items take one call.
    local setItems, deleteItems = {'HSET', ITEMS}, {'HDEL', ITEMS}
    local addDue, removeDue = {'ZADD', DUE}, {'ZREM', DUE}
    local addSince, removeSince = {'ZADD', SINCE}, {'ZREM', SINCE}
    local addLeased, removeLeased = {'ZADD', LEASED}, {'ZREM', LEASED}
    local MAX_BATCH = 1000 -- unpack fails on a few thousand values.

    local function addToBatch(batch, first, second)
      local length = #batch
      batch[length + 1] = first
      batch[length + 2] = second
      if length > MAX_BATCH then
        call(unpack(batch))
        for i = #batch, 3, -1 do
          batch[i] = nil
        end
      end
    end

    -- Moves a topic from one time to another in an index. Either time may be NONE.
    local function reindex(add, remove, topic, from, to)
      if from == to then return end
      if to == NONE then
        addToBatch(remove, topic)
      else
        addToBatch(add, to, topic)
      end
    end

    local anyChanged = false
    for _, item in ipairs(itemList) do
      if item.changed then
        anyChanged = true
        if item.since == NONE then
          addToBatch(deleteItems, item.topic)
        else
          addToBatch(setItems, item.topic, item.due .. ' ' .. item.since .. ' ' .. item.next .. ' ' .. item.nextSince
            .. ' ' .. item.inFlight .. ' ' .. item.count .. ' ' .. item.firstAt .. ' ' .. item.lastAt
            .. ' ' .. item.token .. ' ' .. item.record)
        end
        local oldLeaseEnd = item.oldToken == NONE and NONE or item.oldDue
        local leaseEnd = item.token == NONE and NONE or item.due
        reindex(addDue, removeDue, item.topic, item.oldDue, item.due)
        reindex(addSince, removeSince, item.topic, item.oldSince, item.since)
        reindex(addLeased, removeLeased, item.topic, oldLeaseEnd, leaseEnd)
      end
    end
    local batches = {setItems, deleteItems, addDue, removeDue, addSince, removeSince, addLeased, removeLeased}
    for _, batch in ipairs(batches) do
      if #batch > 2 then call(unpack(batch)) end
    end
    if anyChanged then saveQueueClock() end
  end

  return queue
end

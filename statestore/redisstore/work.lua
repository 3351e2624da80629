-- Implements the methods of storage.Queues on one queue, with the steps in queue.lua and plain.lua.
--
-- Takes    the keys that are named below
--          the name of one of the methods below, then that method's arguments
-- Returns  what that method returns. A delivery takes three places in a list: its topic, the text for
--          storage.ParseDelivery up to the change, and the change. Joining them would copy each value.

local STATE, VALUES, ITEMS, DUE, SINCE, LEASED, SESSIONS, DEAD_LETTERS, DEAD_TOPICS = unpack(KEYS)
local FIRST_QUEUE_KEY = 3
local methodName = ARGV[1]

local EXHAUSTED = 'max_deliveries' -- storage.Exhausted
local DAMAGED = 'damaged'          -- storage.ReasonDamaged
local DAMAGED_REVISION = '-1'      -- storage.DamagedRevision
local EXPIRED_VALUE_DELAY = 100    -- storage.ExpiredValueDelay, in milliseconds
local COMPLETE, ABANDON, EXTEND, DEAD_LETTER, GIVE_UP_DAMAGED, PEEK = 'c', 'a', 'e', 'b', 'u', 'p' -- storage.SettleAction

local head, registryHash = unpack(call('HMGET', STATE, 'head', REGISTRY_HASH))
if not head then return redis.error_reply(GONE) end
-- A failover can undo a partition's upgrade. Until it is made again, the queue would seem empty.
-- Enqueue needs no error: it finds another registry hash, and its caller then makes the upgrade.
if not registryHash and methodName ~= 'enqueue' then
  return redis.error_reply('UPGRADING the partition from format 1')
end
local redisNow = readClock()
local now = readQueueClock(redisNow).now
local queue = openQueue(FIRST_QUEUE_KEY, VALUES, redisNow)

-- Appends the delivery of a leased item to a list, with the given change. A lease has an empty reason.
local function addDelivery(list, item, change)
  local length = #list
  list[length + 1] = item.topic
  list[length + 2] = item.count .. ' ' .. item.firstAt .. ' ' .. item.lastAt .. format(' %d  ', item.due - queueClock.lead)
  list[length + 3] = change
end

-- Returns the revision of a topic's stored value as text, or "0" if there is no value.
local function storedRevision(topic)
  return match(call('HGET', VALUES, topic) or '0', '^%d+') or DAMAGED_REVISION
end

-- Ends the item's lease, if it has one, and makes the item due after a delay in milliseconds.
local function postpone(item, delay)
  item.due = format('%d', now + delay)
  item.token = NONE
  item.changed = true
end

local methods = {}

-- Takes    the registry hash, then four arguments for each topic, as named below
-- Returns  {1}, or {0} if the partition's registry has another hash
function methods.enqueue()
  local expectedHash = ARGV[2]
  if expectedHash ~= registryHash then return {0} end
  for at = 3, #ARGV, 4 do
    local topic, revision, sessionKey, removal = unpack(ARGV, at, at + 3)
    local item = queue.load(topic)
    if item.since == NONE and revision == DAMAGED_REVISION then
      if call('HEXISTS', VALUES, topic) == 1 then queue.add(item, format(QUEUED_CHANGE, 'p', head)) end
    elseif item.since == NONE and storedRevision(topic) == revision then
      if revision == '0' then
        queue.add(item, format(QUEUED_CHANGE, removal, head))
      else
        queue.add(item, format(QUEUED_CHANGE, 'p', revision) .. sessionKey)
      end
    end
  end
  return {1}
end

-- Reports whether a sweep is going to remove an expired value. It is not if damage made the value seem expired.
local function awaitsSweep(topic)
  local EXPIRY = KEYS[#KEYS]
  local expiresAt = call('ZSCORE', EXPIRY, topic)
  return expiresAt and tonumber(expiresAt) <= redisNow
end

-- Gets an item that is due ready for its next delivery. It returns the change to deliver, or nil if
-- the item has nothing to deliver now.
local function prepareDelivery(item, maxDeliveries)
  if item.since == NONE then
    -- The item is damaged or missing, or else the topic has no business in DUE.
    local wasQueued = item.damaged or call('ZSCORE', SINCE, item.topic)
    queue.purge(item)
    if not wasQueued then return nil end
    queue.add(item, UNREADABLE)
  end
  item.oldDue = '' -- DUE has the topic, whatever the item says. This makes queue.save update it.

  -- A change in flight is due only if its lease has run out or was abandoned.
  if item.inFlight ~= NONE then
    if tonumber(item.count) >= maxDeliveries then
      queue.deadLetter(item, EXHAUSTED)
    elseif item.next ~= NONE then
      queue.finish(item)
    end
  end
  local isRetry = item.inFlight ~= NONE
  if not isRetry and item.next == NONE then return nil end

  local change = queue.readChange(item, isRetry and item.inFlight or item.next)
  -- One flipped bit turns the letter of a put into that of an expiry.
  if sub(change, 1, 1) == 'x' and tonumber(storedRevision(item.topic)) == tonumber(sub(change, 2)) then
    change = UNREADABLE
  end
  if isExpiredPut(change, now) and awaitsSweep(item.topic) then
    postpone(item, EXPIRED_VALUE_DELAY)
    return nil
  end
  if not isRetry then
    local started = queue.start(item)
    if not started then return nil end
  end
  return change
end

-- Takes    the arguments that are named below, and as a further key the partition's expiry set
-- Returns  {the milliseconds until the next topic is due or -1, delivery, delivery, ...}
function methods.lease()
  local leaseMillis = tonumber(ARGV[2])
  local maxDeliveries = tonumber(ARGV[3])
  local token = ARGV[4]
  local deliveriesLeft = tonumber(ARGV[5])
  local bytesLeft = tonumber(ARGV[6])
  local maxCandidates = ARGV[7] -- Some topics that are due may turn out not to be deliverable.

  local nowText = format('%d', now)
  local candidates = call('ZRANGEBYSCORE', DUE, '-inf', nowText, 'LIMIT', 0, maxCandidates)
  if #candidates == 0 then
    local firstDue = call('ZRANGE', DUE, 0, 0, 'WITHSCORES')[2]
    if firstDue and queueClock.hasStepped then -- Until its new lead is saved, the queue clock stands still.
      allowWhenFull()
      saveQueueClock()
    end
    return {firstDue and firstDue - now or -1}
  end

  allowWhenFull()
  local leaseEnd = format('%d', now + leaseMillis)
  local result = {0}
  local likely = {unpack(candidates, 1, math.min(deliveriesLeft, #candidates))}
  local plainCount, plainBytes = leasePlain(result, likely, bytesLeft, token, now, leaseEnd)
  deliveriesLeft = deliveriesLeft - plainCount
  bytesLeft = bytesLeft - plainBytes

  if plainCount < #likely then queue.preload({unpack(likely, plainCount + 1)}) end
  for i = plainCount + 1, #candidates do
    if deliveriesLeft == 0 or bytesLeft <= 0 then break end
    local item = queue.load(candidates[i])
    local change = prepareDelivery(item, maxDeliveries)
    if change then
      item.count = format('%d', item.count + 1)
      item.lastAt = format('%d', redisNow)
      item.token = token
      item.due = leaseEnd
      item.changed = true
      addDelivery(result, item, change)
      deliveriesLeft = deliveriesLeft - 1
      bytesLeft = bytesLeft - #change
    end
  end
  return result
end

-- Applies a settlement whose lease is held, and appends its answer to result.
local function settle(result, item, action, afterMillis, reason, maxDeliveries)
  if action == PEEK then return addDelivery(result, item, queue.readChange(item, item.inFlight)) end
  if action == EXTEND then
    item.due = format('%d', now + afterMillis)
    item.changed = true
    return addDelivery(result, item, '')
  end
  local count = tonumber(item.count)
  if action == COMPLETE then
    queue.finish(item)
  elseif action == DEAD_LETTER then
    queue.deadLetter(item, reason)
  elseif action == GIVE_UP_DAMAGED then
    queue.deadLetter(item, DAMAGED, UNREADABLE)
  elseif action == ABANDON then
    if count >= maxDeliveries then
      queue.deadLetter(item, EXHAUSTED)
    elseif item.next ~= NONE then
      queue.finish(item)
    else
      postpone(item, afterMillis)
    end
  end
  result[#result + 1] = count
end

-- Takes    the most deliveries of a change, then five arguments for each settlement, as named below
-- Returns  for each settlement: 0 if its lease is not held, a delivery for a peek or an extension,
--          and otherwise how often the change was delivered
function methods.settle()
  local maxDeliveries = tonumber(ARGV[2])
  local topics = {}
  local completionTokens = {} -- '' for any other action, which no lease has as its token
  for i = 1, (#ARGV - 2) / 5 do
    local at = 5 * i - 2
    topics[i] = ARGV[at]
    completionTokens[i] = ARGV[at + 2] == COMPLETE and ARGV[at + 1] or ''
  end
  local result = completePlain(topics, completionTokens, now)
  local plainCount = #result
  if plainCount == #topics then return result end

  allowWhenFull()
  queue.preload({unpack(topics, plainCount + 1)})
  for at = 3 + 5 * plainCount, #ARGV, 5 do
    local topic, token, action, afterMillis, reason = unpack(ARGV, at, at + 4)
    local item = queue.load(topic)
    local holdsLease = item.token == token and tonumber(item.due) > now
    if holdsLease then
      settle(result, item, action, afterMillis, reason, maxDeliveries)
    else
      result[#result + 1] = 0
    end
  end
  return result
end

-- Takes    the arguments that are named below
-- Returns  {topic, dead letter, topic, dead letter, ...}
function methods.deadLetters()
  local start = '[' .. ARGV[2]
  local lettersLeft = tonumber(ARGV[3])
  local bytesLeft = tonumber(ARGV[4])
  local result = {}
  repeat
    local topics = call('ZRANGEBYLEX', DEAD_TOPICS, start, '+', 'LIMIT', 0, lettersLeft)
    for _, topic in ipairs(topics) do
      if bytesLeft <= 0 then return result end
      local letter = call('HGET', DEAD_LETTERS, topic)
      if letter then -- Only damage lists a topic that has no letter.
        result[#result + 1] = topic
        result[#result + 1] = letter
        lettersLeft = lettersLeft - 1
        bytesLeft = bytesLeft - #letter
      end
      start = '(' .. topic
    end
  until #topics == 0 or lettersLeft == 0
  return result
end

-- Takes    a topic, and the stored form of its dead letter
-- Returns  {}
function methods.putDeadLetter()
  local topic, letter = ARGV[2], ARGV[3]
  call('HSET', DEAD_LETTERS, topic, letter)
  call('ZADD', DEAD_TOPICS, 0, topic)
  return {}
end

-- Takes    a topic, the stored form that its dead letter must have, and the stored form to replace it with
-- Returns  {1} if the letter was replaced, and otherwise {}
function methods.replaceDeadLetter()
  local topic, expected, letter = ARGV[2], ARGV[3], ARGV[4]
  if call('HGET', DEAD_LETTERS, topic) ~= expected then return {} end
  call('HSET', DEAD_LETTERS, topic, letter)
  return {1}
end

-- Takes    for each letter: its topic, and the time at which it must have died to be removed
-- Returns  {}
function methods.removeDeadLetters()
  for i = 2, #ARGV, 2 do
    local topic, expectedDiedAt = ARGV[i], ARGV[i + 1]
    -- A letter whose header is damaged has no time. See storage.ReadDeadLetter.
    local diedAt = match(call('HGET', DEAD_LETTERS, topic) or '', '^%d+ %d+ %d+ (%d+) [^ ]* ') or 0
    if tonumber(diedAt) == tonumber(expectedDiedAt) then
      call('HDEL', DEAD_LETTERS, topic)
      call('ZREM', DEAD_TOPICS, topic)
    end
  end
  return {}
end

-- Returns {topic, the letter of its newest change, 1 if storage.BacklogEntry.Consistent or else 0}.
local function backlogEntry(topic)
  local item = queue.load(topic)
  if item.damaged then return {topic, 'p', 0} end
  local newest = item.next ~= NONE and item.next or item.inFlight
  local letter = sub(newest, 1, 1)
  local expectedRevision = letter == 'p' and tonumber(sub(newest, 2, REVISION_END)) or 0
  local matchesValue = tonumber(storedRevision(topic)) == expectedRevision
  local waitsInSession = item.due == NONE and call('ZSCORE', SESSIONS, queue.sessionEntry(item, newest))
  local willBeLeased = waitsInSession or call('ZSCORE', DUE, topic)
  return {topic, letter, (matchesValue and willBeLeased) and 1 or 0}
end

-- Takes    a cursor of HSCAN
-- Returns  {the next cursor, backlog entry, backlog entry, ...}
function methods.backlog()
  local cursor = ARGV[2]
  local nextCursor, topicsAndItems = unpack(call('HSCAN', ITEMS, cursor, 'COUNT', 256))
  local result = {nextCursor}
  for i = 1, #topicsAndItems, 2 do
    result[#result + 1] = backlogEntry(topicsAndItems[i])
  end
  return result
end

-- Takes    nothing
-- Returns  the fields of storage.QueueSize in order, with the age in milliseconds
function methods.size()
  local oldestSince = call('ZRANGE', SINCE, 0, 0, 'WITHSCORES')[2]
  return {
    call('HLEN', ITEMS),
    call('ZCOUNT', LEASED, format('(%d', now), '+inf'),
    call('HLEN', DEAD_LETTERS),
    oldestSince and now - oldestSince or 0,
    call('ZCARD', SINCE),
  }
end

-- Takes    no arguments, but as further keys the queue's fences (see upgrade.go)
-- Returns  {}
function methods.remove()
  call('UNLINK', unpack(KEYS, FIRST_QUEUE_KEY))
  return {}
end

-- Takes    a queue's ID
-- Returns  {}
function methods.setLastRemoved()
  allowWhenFull()
  call('HSET', STATE, 'last-removed-queue', ARGV[2])
  return {}
end

local result = methods[methodName]()
queue.save()
return result

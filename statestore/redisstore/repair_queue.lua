-- Implements storage.Repairs.ReindexQueue, with the steps in queue.lua.
-- boltstore's repair_queue.go has the same steps.
--
-- Takes    the keys that are named below
--          the name of one of the methods below, then two arguments for each thing to look at: a topic
--          or a session entry, and "1" if the subscription's pattern matches its topic
-- Returns  {how many entries it has changed, topic whose item is damaged or missing, ...}

local STATE, VALUES, ITEMS, DUE, SINCE, LEASED, SESSIONS, DEAD_LETTERS, DEAD_TOPICS = unpack(KEYS)
local FIRST_QUEUE_KEY = 3
local IN_FLIGHT_REVISION = '0000000000000000'

local head, registryHash = unpack(call('HMGET', STATE, 'head', REGISTRY_HASH))
if not head then return redis.error_reply(GONE) end
if not registryHash then return redis.error_reply('UPGRADING the partition from format 1') end
local redisNow = readClock()
local queue = openQueue(FIRST_QUEUE_KEY, VALUES, redisNow)
local result = {0}

-- Runs a command that returns how many entries it has changed.
local function mend(...) result[1] = result[1] + call(...) end

local function setTime(index, topic, time)
  if time == NONE then mend('ZREM', index, topic) else mend('ZADD', index, 'CH', time, topic) end
end

-- Gives a sound item its index entries, and makes it due if nothing else would.
local function indexItem(item)
  setTime(DUE, item.topic, item.due)
  setTime(SINCE, item.topic, item.since)
  setTime(LEASED, item.topic, item.token == NONE and NONE or item.due)
  if #item.inFlight > REVISION_END then
    mend('ZADD', SESSIONS, 'CH', 0, queue.sessionEntry(item, item.inFlight, IN_FLIGHT_REVISION))
  end
  local hasTurn = true
  if #item.next > REVISION_END then
    local entry = queue.sessionEntry(item, item.next)
    mend('ZADD', SESSIONS, 'CH', 0, entry)
    hasTurn = call('ZRANGEBYLEX', SESSIONS, '[' .. sub(item.next, REVISION_END + 1), '+', 'LIMIT', 0, 1)[1] == entry
  end
  if item.due == NONE and hasTurn then
    item.due = format('%d', readQueueClock(redisNow).now)
    item.changed = true
    result[1] = result[1] + 1
  end
end

-- Queues the topic's present state, if the item's newest change is another.
local function mendNewestChange(item)
  local newest = item.next ~= NONE and item.next or item.inFlight
  local isPut = sub(newest, 1, 1) == 'p'
  local record = call('HGET', VALUES, item.topic)
  local revision = record and tonumber(match(record, '^%d+') or '')
  if not record and isPut then
    queue.add(item, format(QUEUED_CHANGE, 'd', head))
  elseif revision and not (isPut and tonumber(sub(newest, 2, REVISION_END)) == revision) then
    queue.add(item, format(QUEUED_CHANGE, 'p', revision) .. sub(newest, REVISION_END + 1))
  else
    return
  end
  result[1] = result[1] + 1
end

local methods = {}

function methods.topic(topic, isWanted)
  if not isWanted then mend('HDEL', ITEMS, topic) end
  local item = queue.load(topic)
  if item.since ~= NONE then
    indexItem(item)
    mendNewestChange(item)
  elseif isWanted and (item.damaged or call('ZSCORE', SINCE, topic)) then
    result[#result + 1] = topic
  else
    setTime(DUE, topic, NONE)
    setTime(SINCE, topic, NONE)
    setTime(LEASED, topic, NONE)
  end
end

function methods.sessionEntry(entry)
  local item = queue.load(sub(entry, SESSION_KEY_SIZE + REVISION_END))
  local isOwned = entry == queue.sessionEntry(item, item.next)
    or entry == queue.sessionEntry(item, item.inFlight, IN_FLIGHT_REVISION)
  if not (item.damaged or item.since ~= NONE and isOwned) then mend('ZREM', SESSIONS, entry) end
end

function methods.deadLetter(topic, isWanted)
  if not isWanted then mend('HDEL', DEAD_LETTERS, topic) end
  setTime(DEAD_TOPICS, topic, call('HEXISTS', DEAD_LETTERS, topic) == 1 and 0 or NONE)
end

-- Removes the keys that are of a wrong type. They would make the other methods fail.
local function prepare()
  for i = FIRST_QUEUE_KEY, #KEYS do
    local wanted = (KEYS[i] == ITEMS or KEYS[i] == DEAD_LETTERS) and 'hash' or 'zset'
    if call('TYPE', KEYS[i]).ok ~= wanted then mend('DEL', KEYS[i]) end
  end
end

if ARGV[1] == 'prepare' then prepare() end
for at = 2, #ARGV, 2 do
  methods[ARGV[1]](ARGV[at], ARGV[at + 1] == '1')
end
queue.save()
return result

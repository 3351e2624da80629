-- Everything that is done to one queue, but by a commit.
--
-- KEYS  state, values, then the queue's
-- ARGV  the name of one of the functions below, then its arguments
local STATE, VALUES, ITEMS, DUE, SINCE, LEASED, LANES, DEAD, DEAD_LIST = unpack(KEYS)
local call, format, match, sub = redis.call, string.format, string.match, string.sub
local state = call('HMGET', STATE, 'head', 'registry')
if not state[1] then return redis.error_reply('GONE from Redis') end
local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local q, result, work = openQueue(3, now), {}, {}

local function reply(item, text)
  result[#result + 1] = {item.topic, table.concat({item.count, item.first, item.last, item.due, '-', text}, ' ')}
end

-- The mark, then for each topic: itself, its revision or 0, and its change. Result: {1 or 0}.
function work.enqueue()
  if ARGV[2] ~= (state[2] or '0') then return {0} end
  for at = 3, #ARGV, 3 do
    local item, change = q.item(ARGV[at]), ARGV[at + 2]
    if item.since == '-' and match(call('HGET', VALUES, item.topic) or '0', '^%d+') == ARGV[at + 1] then
      q.add(item, #change == 1 and change .. format('%016d', state[1]) or change)
    end
  end
  return {1}
end

local EXHAUSTED = 'max_deliveries'

-- The lease in ms, most deliveries, token, most changes, most bytes, most topics to look at.
-- Result: the ms until the next is due or -1, then each topic and its delivery.
function work.lease()
  local deadline, most, room, bytes = format('%d', now + ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[5]), tonumber(ARGV[6])
  local topics = call('ZRANGEBYSCORE', DUE, '-inf', q.now, 'LIMIT', 0, ARGV[7])
  if not topics[1] then
    local first = call('ZRANGE', DUE, 0, 0, 'WITHSCORES')[2]
    return {first and first - now or -1}
  end
  q.load({unpack(topics, 1, math.min(room, #topics))})
  result[1] = 0
  for _, topic in ipairs(topics) do
    if room == 0 or bytes <= 0 then break end
    local item = q.item(topic)
    if item.tried ~= '-' and tonumber(item.count) >= most then
      q.bury(item, EXHAUSTED, VALUES)
    elseif item.tried ~= '-' and item.next ~= '-' then
      q.finish(item)
    end
    local change = item.tried ~= '-' and item.tried or item.next
    local text = sub(change, 1, 1) == 'p' and (call('HGET', VALUES, topic) or '') or sub(change, 1, 17)
    local expires = match(text, '^%d+ ([1-9]%d*) ')
    if expires and tonumber(expires) <= now then -- A sweep is about to tell of that.
      item.due, item.token, item.changed = format('%d', now + 100), '-', true
    elseif change ~= '-' and (item.tried ~= '-' or q.start(item)) then
      item.count, item.last, item.token, item.due, item.changed = format('%d', item.count + 1), q.now, ARGV[4], deadline, true
      room, bytes = room - 1, bytes - #text
      reply(item, text)
    end
  end
  return result
end

-- Most deliveries, then for each: topic, token, verb, ms, reason.
-- Result: for each, 0 if its lease is not held, 1 if that has now ended, or its topic and delivery.
function work.settle()
  local topics = {}
  for at = 3, #ARGV, 5 do topics[#topics + 1] = ARGV[at] end
  q.load(topics)
  for at = 3, #ARGV, 5 do
    local item, verb, n = q.item(ARGV[at]), ARGV[at + 2], #result + 1
    if item.token ~= ARGV[at + 1] or tonumber(item.due) <= now then
      result[n] = 0
    elseif verb == 'p' then
      reply(item, q.triedText(item, VALUES))
    elseif verb == 'e' then
      item.due, item.changed = format('%d', now + ARGV[at + 3]), true
      reply(item, '')
    else
      result[n] = 1
      if verb == 'b' or verb == 'a' and tonumber(item.count) >= tonumber(ARGV[2]) then
        q.bury(item, verb == 'b' and ARGV[at + 4] or EXHAUSTED, VALUES)
      elseif verb == 'c' or item.next ~= '-' then
        q.finish(item)
      else
        item.due, item.token, item.changed = format('%d', now + ARGV[at + 3]), '-', true
      end
    end
  end
  return result
end

-- The first topic, most letters, most bytes. Result: each topic and its delivery.
function work.dead()
  local bytes = tonumber(ARGV[4])
  for i, topic in ipairs(call('ZRANGEBYLEX', DEAD_LIST, '[' .. ARGV[2], '+', 'LIMIT', 0, ARGV[3])) do
    if bytes <= 0 then break end
    result[i] = {topic, call('HGET', DEAD, topic) or ''}
    bytes = bytes - #result[i][2]
  end
  return result
end

-- The topic, and its dead letter; or "", and when the one to remove died.
function work.setDead()
  if ARGV[3] ~= '' then return {call('HSET', DEAD, ARGV[2], ARGV[3]), call('ZADD', DEAD_LIST, 0, ARGV[2])} end
  if match(call('HGET', DEAD, ARGV[2]) or '', '^%d+ %d+ %d+ (%d+) ') ~= ARGV[4] then return {} end
  return {call('HDEL', DEAD, ARGV[2]), call('ZREM', DEAD_LIST, ARGV[2])}
end

-- A cursor of HSCAN. Result: the next, then each topic, its newest change, and 1 if it is sound.
function work.backlog()
  local page = call('HSCAN', ITEMS, ARGV[2], 'COUNT', 256)
  result[1] = page[1]
  for i = 1, #page[2], 2 do
    local item = q.item(page[2][i])
    local change, stored = item.next ~= '-' and item.next or item.tried, match(call('HGET', VALUES, item.topic) or '0', '^%d+')
    local inLine = item.due == '-' and call('ZSCORE', LANES, sub(change, 18) .. sub(change, 2, 17) .. item.topic) or call('ZSCORE', DUE, item.topic)
    result[#result + 1] = {item.topic, change, inLine and tonumber(stored) == (sub(change, 1, 1) == 'p' and tonumber(sub(change, 2, 17)) or 0) and 1 or 0}
  end
  return result
end

function work.size()
  local oldest = call('ZRANGE', SINCE, 0, 0, 'WITHSCORES')[2]
  return {call('HLEN', ITEMS), call('ZCOUNT', LEASED, '(' .. q.now, '+inf'), call('HLEN', DEAD), oldest and now - oldest or 0, call('ZCARD', SINCE)}
end

function work.remove() return {call('UNLINK', unpack(KEYS, 3))} end

local answer = work[ARGV[1]]()
q.save()
return answer

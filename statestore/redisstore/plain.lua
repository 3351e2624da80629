-- A library for work.lua: shortcuts for the usual life of a message, which is leased once and then completed.
-- They write what the steps in queue.lua would, but build no items. Each stops at the first topic that
-- is not plain, and leaves that one and the rest to those steps.
--
-- A plain item has a single change, which is a put without a session. For example:
--
--            due   since  next   nextSince  inFlight  count  firstAt  lastAt  token
--   waiting  1000  1000   p0…07  1000       -         -      -        -       -
--   leased   9200  1000   -      -          p0…07     1      1200     1200    K5X

local PLAIN_PUT = 'p' .. string.rep('%d', REVISION_END - 1)
local PLAIN_WAITING = '^%d+ (%d+) (' .. PLAIN_PUT .. ') %d+ %- %- %- %- %- $'      -- captures since and next
local PLAIN_LEASED = '^(%d+) %d+ %- %- ' .. PLAIN_PUT .. ' (%d+) %d+ %d+ (%w+) $' -- captures due, count and token

-- Reports whether a change, in the form of storage.Change.Append, is a put whose value has expired.
-- Here and below, now is by the queue clock.
local function isExpiredPut(change, now)
  local expiresAt = match(change, '^%d+ ([1-9]%d*) ') -- nil for a removal, or a value without a TTL
  return expiresAt ~= nil and tonumber(expiresAt) <= now - queueClock.lead
end

-- Leases the leading plain ones of some topics that are due, and appends their deliveries to result.
-- It stops once they have maxBytes. It returns how many it has leased, and their size.
local function leasePlain(result, topics, maxBytes, token, now, leaseEnd)
  local _, VALUES, ITEMS, DUE, _, LEASED = unpack(KEYS)
  local redisNow = now - queueClock.lead
  local firstDelivery = format('1 %d %d ', redisNow, redisNow) -- count, firstAt and lastAt
  local itemEnd = ' ' .. firstDelivery .. token .. ' '
  local deliveryText = firstDelivery .. format('%d  ', leaseEnd - queueClock.lead)

  local newItems, leaseEnds = {}, {} -- the arguments of HSET and of ZADD
  local leased, bytes = 0, 0
  local resultLength = #result
  for i, stored in ipairs(call('HMGET', ITEMS, unpack(topics))) do
    local since, queuedChange = match(stored or '', PLAIN_WAITING)
    if not since or bytes >= maxBytes then break end
    local topic = topics[i]
    local change = call('HGET', VALUES, topic) or ''
    if not find(change, '^%d') then break end
    if isExpiredPut(change, now) then break end

    newItems[2 * i - 1], newItems[2 * i] = topic, leaseEnd .. ' ' .. since .. ' - - ' .. queuedChange .. itemEnd
    leaseEnds[2 * i - 1], leaseEnds[2 * i] = leaseEnd, topic
    result[resultLength + 1] = topic
    result[resultLength + 2] = deliveryText
    result[resultLength + 3] = change
    resultLength = resultLength + 3
    leased = i
    bytes = bytes + #change
  end
  if leased > 0 then
    call('HSET', ITEMS, unpack(newItems))
    call('ZADD', DUE, unpack(leaseEnds))
    call('ZADD', LEASED, unpack(leaseEnds))
    saveQueueClock()
  end
  return leased, bytes
end

-- Completes the leading plain ones of some topics, as long as the token at the same index holds the lease.
-- It returns a list of their delivery counts.
local function completePlain(topics, tokens, now)
  local _, _, ITEMS, DUE, SINCE, LEASED = unpack(KEYS)
  local counts = {}
  local isCompleted = {} -- by topic, as a topic may be named twice
  for i, stored in ipairs(call('HMGET', ITEMS, unpack(topics))) do
    local leaseEnd, count, token = match(stored or '', PLAIN_LEASED)
    if token ~= tokens[i] or tonumber(leaseEnd) <= now or isCompleted[topics[i]] then break end
    isCompleted[topics[i]] = true
    counts[i] = tonumber(count)
  end
  if #counts > 0 then
    call('HDEL', ITEMS, unpack(topics, 1, #counts))
    for _, index in ipairs({DUE, SINCE, LEASED}) do
      call('ZREM', index, unpack(topics, 1, #counts))
    end
    saveQueueClock()
  end
  return counts
end

-- Comes before each script that changes a queue. storage.Queues has the rules.
--
-- A queue's keys, from KEYS[at] on:
--   items     hash: topic → due, since, next, next's since, tried, count, first, last,
--             token, each "-" if absent; then the tried record, if it has been replaced
--   due       sorted set: topics by when they are next looked at, which for a leased one
--             is its deadline. One that waits for its turn in a lane is left out.
--   since     sorted set: topics by how long they have waited
--   leased    sorted set: topics by deadline
--   lanes     sorted set, by text: lane, revision in 16 digits, topic. The change
--             being tried has the revision 0, and so stays first.
--   dead      hash: topic → count, first, last, when it died, reason, change
--   dead-list sorted set, by text: their topics
-- Next and tried are changes: p, d or x, the revision in 16 digits, and any lane.
local function openQueue(at, now)
  local ITEMS, DUE, SINCE, LEASED, LANES, DEAD, DEAD_LIST = unpack(KEYS, at, at + 6)
  local call, sub, FIRST = redis.call, string.sub, '0000000000000000'
  local q, items, order = {now = string.format('%d', now)}, {}, {}

  local function parse(topic, text)
    local item = {topic = topic, due = '-', since = '-', next = '-', nextSince = '-', tried = '-', count = '-', first = '-', last = '-',
      token = '-', record = '', oldDue = '-', oldSince = '-', oldToken = '-', changed = false}
    if text then
      item.due, item.since, item.next, item.nextSince, item.tried, item.count, item.first, item.last, item.token, item.record =
        string.match(text, '^([^ ]+) ([^ ]+) ([^ ]+) ([^ ]+) ([^ ]+) ([^ ]+) ([^ ]+) ([^ ]+) ([^ ]+) ()')
      item.record, item.oldDue, item.oldSince, item.oldToken = sub(text, item.record), item.due, item.since, item.token
    end
    items[topic], order[#order + 1] = item, item
    return item
  end

  function q.load(topics)
    for i, text in ipairs(call('HMGET', ITEMS, unpack(topics))) do
      if not items[topics[i]] then parse(topics[i], text) end
    end
  end

  function q.item(topic) return items[topic] or parse(topic, call('HGET', ITEMS, topic)) end

  local function laneEntry(item, change, revision) return sub(change, 18) .. (revision or sub(change, 2, 17)) .. item.topic end

  local function laneHead(change)
    local lane = sub(change, 18)
    return call('ZRANGEBYLEX', LANES, '[' .. lane, '(' .. lane .. '~', 'LIMIT', 0, 1)[1]
  end

  local function leaveLane(item, change, revision)
    if #change <= 17 then return end
    call('ZREM', LANES, laneEntry(item, change, revision))
    local head = laneHead(change)
    head = head and q.item(sub(head, #change))
    if head and head.due == '-' then head.due, head.changed = q.now, true end
  end

  -- finish ends the change that is being tried, and puts the next one in line.
  function q.finish(item)
    leaveLane(item, item.tried, FIRST)
    item.tried, item.count, item.first, item.last, item.token, item.record = '-', '-', '-', '-', '-', ''
    item.due, item.since, item.changed = item.next == '-' and '-' or q.now, item.nextSince, true
  end

  -- add takes the record that the change replaces, which a lease may still need.
  function q.add(item, change, replaced)
    if item.next ~= '-' then
      leaveLane(item, item.next)
    else
      item.nextSince = q.now
      if item.token ~= '-' then item.record = replaced or '' end
    end
    item.next, item.changed = change, true
    if #change > 17 then call('ZADD', LANES, 0, laneEntry(item, change)) end
    if item.tried ~= '-' and item.token == '-' then q.finish(item) end
    if item.due == '-' then item.due = q.now end
    if item.since == '-' then item.since = q.now end
  end

  -- start begins to try the next change, if it is that one's turn in its lane.
  function q.start(item)
    item.changed = true
    if #item.next > 17 then
      if laneHead(item.next) ~= laneEntry(item, item.next) then
        item.due = '-'
        return false
      end
      call('ZREM', LANES, laneEntry(item, item.next))
      call('ZADD', LANES, 0, laneEntry(item, item.next, FIRST))
    end
    item.tried, item.next, item.nextSince, item.count, item.first = item.next, '-', '-', '0', q.now
    return true
  end

  -- triedText returns the tried change as the log would have it.
  function q.triedText(item, values)
    if sub(item.tried, 1, 1) ~= 'p' then return sub(item.tried, 1, 17) end
    return item.record ~= '' and item.record or call('HGET', values, item.topic) or ''
  end

  function q.bury(item, reason, values)
    call('HSET', DEAD, item.topic, table.concat({item.count, item.first, item.last, q.now, reason, q.triedText(item, values)}, ' '))
    call('ZADD', DEAD_LIST, 0, item.topic)
    q.finish(item)
  end

  -- save gathers the writes, so that each key takes one command of each kind.
  function q.save()
    local writes = {{'HSET', ITEMS}, {'HDEL', ITEMS}, {'ZADD', DUE}, {'ZREM', DUE}, {'ZADD', SINCE}, {'ZREM', SINCE}, {'ZADD', LEASED}, {'ZREM', LEASED}}
    local function write(kind, a, b)
      local args = writes[kind]
      local n = #args
      args[n + 1], args[n + 2] = a, b
      if n > 1000 then writes[kind] = {args[1], args[2]}; call(unpack(args)) end
    end
    local function index(kind, topic, old, new)
      if new == '-' and old ~= '-' then write(kind + 1, topic) elseif new ~= old then write(kind, new, topic) end
    end
    for _, i in ipairs(order) do
      if i.changed then
        if i.since == '-' then
          write(2, i.topic)
        else
          write(1, i.topic, table.concat({i.due, i.since, i.next, i.nextSince, i.tried, i.count, i.first, i.last, i.token, i.record}, ' '))
        end
        index(3, i.topic, i.oldDue, i.due)
        index(5, i.topic, i.oldSince, i.since)
        index(7, i.topic, i.oldToken == '-' and '-' or i.oldDue, i.token == '-' and '-' or i.due)
      end
    end
    for _, args in ipairs(writes) do
      if args[3] then call(unpack(args)) end
    end
  end

  return q
end

-- A library for replace.lua and save.lua: how a commit adds to the histories of its topics. storage.Histories
-- describes them. It uses the keys and the arguments of commit.lua.
--
-- The two functions write to Redis. They exist only if some operation asks for history, because Lua would
-- otherwise create them in every commit.

local listHistory, addToPast

if firstHistoryKey > 0 then
  local HISTORY_TOPICS, HISTORY_EXPIRY = KEYS[firstHistoryKey], KEYS[firstHistoryKey + 1]
  local PAST = firstHistoryKey + 1 -- The past of the topic of operation i is KEYS[PAST + i].
  local headerFormat = format('%%d %d %%d ', now) -- see storage.PastChange
  local nowInChecksum = now % 2^32

  -- Notes that the topic of operation i has a history, and when that first needs a trim by age.
  function listHistory(i, options)
    local topic = ARGV[TOPIC + i]
    call('ZADD', HISTORY_TOPICS, '0', topic)
    if options.historyAge then call('ZADD', HISTORY_EXPIRY, 'NX', format('%d', now + options.historyAge), topic) end
  end

  -- Appends a record that operation i has replaced to its topic's past, and applies the limit by count.
  function addToPast(i, options, record, replacedBy)
    if options.maxPast == 0 then return end
    local key = KEYS[PAST + i]
    local header = format(headerFormat, replacedBy, (replacedBy % 2^32 + nowInChecksum) % 2^32)
    local length = call('RPUSH', key, header .. record)
    if length == 1 then listHistory(i, options) end
    if length > options.maxPast then call('LTRIM', key, options.pastStart, '-1') end
  end
end

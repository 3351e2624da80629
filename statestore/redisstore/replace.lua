-- The second part of the commit script: a shortcut that halves the cost of the simplest commits.
--
-- A plain put is alone in its transaction, and has no TTL, no queue, no condition, no sequence and no
-- dedup key. If it replaces a value of the same schema that has no TTL either, then it needs no further
-- comparison, and changes no index or count. plainPutsHash is the registry hash of the operations if
-- all of them are plain puts, and otherwise "".

-- Commits the plain puts and returns true. If any does not replace such a value, it writes nothing
-- and returns false.
local function replaceValues()
  local changes = {}
  local bytes = 0
  local schema = '' -- the start of a tail, up to its body. It is often the same as for the put before.
  for i = 1, opCount do
    local tail = ARGV[TAIL + i]
    if i == 1 or sub(tail, 1, #schema) ~= schema then schema = match(tail, '^[^ ]+ [^ ]+ ') end
    local oldTailAt = match(oldRecords[i] or '', '^%d+ 0 [%d,]+:()')
    if not oldTailAt or sub(oldRecords[i], oldTailAt, oldTailAt + #schema - 1) ~= schema then return false end

    local topic = ARGV[TOPIC + i]
    local record = formatRecord(tail, ARGV[CRC + i], revision + i, 0, now)
    changes[2 * i - 1] = topic
    changes[2 * i] = record
    bytes = bytes + #topic + #record
  end
  call('HSET', VALUES, unpack(changes))
  if firstHistoryKey > 0 then
    local options
    local newRecords = {} -- by topic, as a topic may be put twice
    for i = 1, opCount do
      if ARGV[OPTIONS + i] ~= '' then options = cjson.decode(ARGV[OPTIONS + i]) end
      if options.maxPast then
        addToPast(i, options, newRecords[changes[2 * i - 1]] or oldRecords[i], revision + i)
      end
      newRecords[changes[2 * i - 1]] = changes[2 * i]
    end
  end
  revision = revision + opCount
  appendLog(oldHead, changes, bytes)
  return true
end

if plainPutsHash == registryHash and replaceValues() then return {revision} end

-- A library for apply.lua: the last sequence of each producer that has written to a topic. Its
-- functions take and return text, and call nothing in Redis.
--
-- A topic's sequences are stored as one string of entries, the least recently raised first. An entry
-- is " <producer> <sequence in 19 digits>", as storage.Sequence.Append writes it.

local SEQUENCE_DIGITS = 19

-- Reports whether the sequence at the end of a is above the one at the end of b. A Lua number cannot hold
-- 19 digits exactly, and Lua compares strings by the server's locale, so this compares two halves as numbers.
local function isSequenceAbove(a, b)
  local highA, highB = sub(a, -SEQUENCE_DIGITS, -10), sub(b, -SEQUENCE_DIGITS, -10)
  if highA ~= highB then return tonumber(highA) > tonumber(highB) end
  return tonumber(sub(a, -9)) > tonumber(sub(b, -9))
end

local ANY_ENTRY = ' [^ ]+ ' .. string.rep('%d', SEQUENCE_DIGITS)

-- Reports whether text is a list of entries. The other functions take no other text.
local function areSequencesSound(sequences) return (string.gsub(sequences, ANY_ENTRY, '')) == '' end

-- Returns where the entry starts that follows the one at start.
local function nextEntry(sequences, start)
  local secondSpace = find(sequences, ' ', start + 1, true) or #sequences
  return secondSpace + SEQUENCE_DIGITS + 1
end

-- Returns where the stored entry with the producer of entry starts, or nil. If there is none, it also
-- returns how many entries there are.
local function findProducer(sequences, entry)
  local producer = sub(entry, 1, -SEQUENCE_DIGITS - 1) -- with the spaces around it
  local start = 1
  local count = 0
  while start < #sequences do
    if sub(sequences, start, start + #producer - 1) == producer then return start end
    start = nextEntry(sequences, start)
    count = count + 1
  end
  return nil, count
end

-- Returns the last sequence of the producer of entry, in 19 digits, or nil.
local function findSequence(sequences, entry)
  local start = findProducer(sequences, entry)
  return start and sub(sequences, start + #entry - SEQUENCE_DIGITS, start + #entry - 1)
end

-- Returns the sequences with entry at their end, in place of any earlier entry of its producer.
-- If that would make more than maxEntries, it drops the first.
local function raiseSequence(sequences, entry, maxEntries)
  local start, count = findProducer(sequences, entry)
  if start then return sub(sequences, 1, start - 1) .. sub(sequences, start + #entry) .. entry end
  if count < maxEntries then return sequences .. entry end
  return sub(sequences, nextEntry(sequences, 1)) .. entry
end

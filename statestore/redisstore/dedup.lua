-- A library for apply.lua and sweep.lua: the dedup keys that a topic remembers.
--
-- Each key has an entry of its own in the hash "dedup-entries", so a put writes one entry and not all 64:
--
--   position  length
--    1        22      the key              \
--   23        11      the first digest      | in base64, as appendDedup in dedup.go
--   34        11      the second digest     | writes them
--   45        11      the fingerprint      /
--   56        16      the revision of the write that brought the key
--   72        13      when its window ends, in milliseconds
--
-- A topic's entries form a ring of 64 slots, in which the 65th key replaces the first. The topic's
-- index, in the hash "dedup", leads to them:
--
--    1        16      the ring's name, which is the revision of its first entry
--   17         2      the slot that is written next. An entry's field is the ring's name and its slot.
--   19        13      when the last of the entries' windows ends
--   32         4 each a tag for each entry, oldest first. A tag is the start of the key.
--
-- A new key matches no tag, nearly always. So a put reads an entry only if it is a retry.
--
-- A commit collects the entries that it has yet to write in newEntries: {field, entry, field, entry, ...}.

local RING_SIZE = 64 -- storage.MaxDedupKeys
local KEY_SIZE, ENTRY_REVISION_AT, ENTRY_DEADLINE_AT, ENTRY_SIZE = 22, 56, 72, 84
local SLOT_AT, INDEX_DEADLINE_AT, TAGS_AT, TAG_SIZE = 17, 19, 32, 4

local function lastDedupDeadline(index) return tonumber(sub(index, INDEX_DEADLINE_AT, TAGS_AT - 1)) end

local function countDedupEntries(index) return (#index - TAGS_AT + 1) / TAG_SIZE end

local function nextDedupSlot(index) return tonumber(sub(index, SLOT_AT, INDEX_DEADLINE_AT - 1)) end

local function dedupField(index, slot) return format('%s%02d', sub(index, 1, SLOT_AT - 1), slot) end

local function isDedupEntrySound(entry)
  return #entry == ENTRY_SIZE and match(entry, '^[%w_%-]+$') and match(entry, '^%d+$', ENTRY_REVISION_AT)
end

local function readDedupEntry(field, DEDUP_ENTRIES, newEntries)
  for i = #newEntries - 1, 1, -2 do
    if newEntries[i] == field then return newEntries[i + 1] end
  end
  return call('HGET', DEDUP_ENTRIES, field) or ''
end

-- Returns the topic's entry that has the key at the start of dedup and whose window is open, or nil.
local function findDedupEntry(index, dedup, now, DEDUP_ENTRIES, newEntries)
  if index == '' then return nil end
  local tag = sub(dedup, 1, TAG_SIZE)
  local at = find(index, tag, TAGS_AT, true)
  while at do
    if (at - TAGS_AT) % TAG_SIZE == 0 then -- Otherwise the match spans two tags.
      local age = (#index - at + 1) / TAG_SIZE -- 1 for the newest entry
      local field = dedupField(index, (nextDedupSlot(index) - age) % RING_SIZE)
      local entry = readDedupEntry(field, DEDUP_ENTRIES, newEntries)
      local hasKey = sub(entry, 1, KEY_SIZE) == sub(dedup, 1, KEY_SIZE)
      if hasKey and isDedupEntrySound(entry) and tonumber(sub(entry, ENTRY_DEADLINE_AT)) > now then return entry end
    end
    at = find(index, tag, at + 1, true)
  end
  return nil
end

-- Adds an entry, whose window ends at deadline, to newEntries. It returns the topic's new index.
local function addDedupEntry(index, entry, deadline, newEntries)
  if index == '' then
    index = sub(entry, ENTRY_REVISION_AT, ENTRY_DEADLINE_AT - 1) .. format('00%013d', deadline)
  end
  local length = #newEntries
  newEntries[length + 1] = sub(index, 1, INDEX_DEADLINE_AT - 1)
  newEntries[length + 2] = entry

  local keptTagsAt = countDedupEntries(index) < RING_SIZE and TAGS_AT or TAGS_AT + TAG_SIZE
  local slot = (nextDedupSlot(index) + 1) % RING_SIZE
  local slotAndDeadline = format('%02d%013d', slot, math.max(deadline, lastDedupDeadline(index)))
  return sub(index, 1, SLOT_AT - 1) .. slotAndDeadline .. sub(index, keptTagsAt) .. sub(entry, 1, TAG_SIZE)
end

-- In format 1, a topic has its entries themselves in place of an index, each after a space. They stay
-- so until a commit looks for one of them.
local function isFormat1Dedup(index) return sub(index, 1, 1) == ' ' end

-- Reports whether text is an index, or entries of format 1. The other functions take no other text.
local function isDedupSound(index)
  if not isFormat1Dedup(index) then
    local count = countDedupEntries(index)
    local hasWholeTags = count >= 1 and count <= RING_SIZE and count % 1 == 0
    return hasWholeTags and match(sub(index, 1, TAGS_AT - 1), '^%d+$') ~= nil
  end
  for start = 2, #index, ENTRY_SIZE + 1 do
    if not isDedupEntrySound(sub(index, start, start + ENTRY_SIZE - 1)) then return false end
  end
  return true
end

-- Adds the entries of format 1 to newEntries, and returns their index.
local function convertFormat1Dedup(entries, newEntries)
  local index = ''
  for start = 2, #entries, ENTRY_SIZE + 1 do
    local entry = sub(entries, start, start + ENTRY_SIZE - 1)
    index = addDedupEntry(index, entry, tonumber(sub(entry, ENTRY_DEADLINE_AT)), newEntries)
  end
  return index
end

-- A library for history_read.lua and history_update.lua: searches in a topic's past. The past is a list of
-- storage.PastChange, oldest first, whose indexes count from 0.

local REPLACED_BY, REPLACED_AT = 1, 2 -- the fields of a header

-- Returns a stored change's header, or nil if that is damaged.
local function readPastHeader(change)
  local replacedBy, replacedAt, checksum = match(change, '^(%d+) (%d+) (%d+) ')
  if not replacedBy then return nil end
  replacedBy, replacedAt = tonumber(replacedBy), tonumber(replacedAt)
  if replacedBy == 0 or (replacedBy % 2^32 + replacedAt % 2^32) % 2^32 ~= tonumber(checksum) then return nil end
  return {replacedBy, replacedAt}
end

-- Returns a field of the first sound header from an index on, or nil if there is none.
local function fieldFrom(past, index, field)
  while true do
    local change = call('LINDEX', past, index)
    if not change then return nil end
    local header = readPastHeader(change)
    if header then return header[field] end
    index = index + 1
  end
end

-- Returns the first index at which a field is above a number, or the list's length if there is none.
local function firstAbove(past, field, number)
  local low, high = 0, call('LLEN', past)
  while low < high do
    local middle = math.floor((low + high) / 2)
    local found = fieldFrom(past, middle, field)
    if not found or found > number then high = middle else low = middle + 1 end
  end
  return low
end

-- Returns the index of the oldest change that is within the limits. age is 0 for no limit.
local function oldestWithin(past, maxPast, age, now)
  local oldest = math.max(call('LLEN', past) - maxPast, 0)
  if age > 0 then oldest = math.max(oldest, firstAbove(past, REPLACED_AT, now - age)) end
  return oldest
end

-- Returns the stored time of a record of format 2, or nil if its header does not parse.
local function storedTime(record)
  local revision, storedAt = match(record, '^(%d+) %d+ %d+,?(%d*):')
  return revision and (tonumber(storedAt) or tonumber(sub(revision, 1, -4)) or 0)
end

local function isTombstoneTooOld(tombstone, age, now)
  local storedAt = age > 0 and storedTime(tombstone)
  return storedAt and storedAt <= now - age
end

-- A library that comes first in every script. script.go puts each script together from its files.
-- It takes no keys or arguments, and returns nothing.
--
-- The scripts must run on Redis 7.0 and on miniredis, so they use only Lua's own libraries. Lua
-- numbers are doubles, and Lua prints large ones with an exponent. So a revision or a time always
-- goes through format('%d') before it becomes text.

local call = redis.call
local find, format, match, sub = string.find, string.format, string.match, string.sub

-- The field of a partition's state that holds its registry hash. A partition of format 1 lacks it, and
-- so matches no hash until it is upgraded.
local REGISTRY_HASH = 'events-hash'

-- The error reply for a partition whose state has no head, which means that Redis has lost it.
local GONE = 'GONE from Redis'

-- Returns Redis's time twice: in Unix milliseconds, and in Unix microseconds.
local function readClock()
  local seconds, micros = unpack(call('TIME'))
  local nowMicros = seconds * 1000000 + micros
  return math.floor(nowMicros / 1000), nowMicros
end

-- Lets the rest of the script write even if Redis is at its maxmemory. A full Redis judges a script by
-- its first write, and allows one that removes data, even if there is nothing to remove.
-- KEYS[1] must be a hash.
local function allowWhenFull() call('HDEL', KEYS[1], '') end

-- Returns a topic's key in the index by shape, as storage.ShapeKey does.
local function shapeKey(topic)
  local shape = string.gsub(topic, '([^.]+%.)[^.]+%.', '%1') -- Of each "Kind.id.", keep "Kind.".
  return shape .. ' ' .. topic
end

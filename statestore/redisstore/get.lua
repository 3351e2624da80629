-- Reads records, each within a limit. It implements storage.Engine.GetWithin.
--
-- Takes    the keys that are named below; as arguments, the topics and then the limit of each (0 for none)
-- Returns  {now, record, ...}. A record is its stored form, or nil if it is absent, or its size if it is too large.

local STATE, VALUES = unpack(KEYS)
local CHUNK = 16

if call('HEXISTS', STATE, 'head') == 0 then return redis.error_reply(GONE) end

local count = #ARGV / 2
local now = readClock()
local reply = {now}

local function exceedsLimit(i, size)
  local limit = tonumber(ARGV[count + i])
  return limit > 0 and size > limit
end

-- Small records are read fastest in chunks.
local done = 0
local sawLarge = false
while done < count and not sawLarge do
  local last = math.min(done + CHUNK, count)
  local records = call('HMGET', VALUES, unpack(ARGV, done + 1, last))
  for i = done + 1, last do
    local record = records[i - done]
    if record and exceedsLimit(i, #record) then
      record = #record
      sawLarge = true
    end
    reply[i + 1] = record
  end
  done = last
end

-- Copying large records only to measure them would hold Redis up, so the rest are measured first.
for i = done + 1, count do
  local size = call('HSTRLEN', VALUES, ARGV[i])
  if exceedsLimit(i, size) then
    reply[i + 1] = size
  else
    reply[i + 1] = call('HGET', VALUES, ARGV[i])
  end
end

return reply

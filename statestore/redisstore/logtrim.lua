-- Drops the entries of the change log up to an ID, and their steps. See appendLog in commit.lua.
--
-- Takes    the keys that are named below, and the ID
-- Returns  an empty list

local STATE, LOG, LOG_STEPS = unpack(KEYS)
local cutoff = tonumber(ARGV[1])

-- The last entry always stays. A failover may have moved the head back since the cutoff was chosen.
local head = tonumber(call('HGET', STATE, 'head') or '')
if not head or head <= cutoff then return {} end

call('XTRIM', LOG, 'MINID', ARGV[1] .. '-1')
while true do
  local lastOfOldestStep = call('LINDEX', LOG_STEPS, 0)
  if not lastOfOldestStep or (tonumber(lastOfOldestStep) or 0) > cutoff then return {} end
  call('LPOP', LOG_STEPS)
end

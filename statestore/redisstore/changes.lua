-- Reads log entries up to a size, which XRANGE cannot do.
--
-- KEYS    log
-- ARGV    the ID to read after, most entries, the size with which to stop
-- Result  the entries, as XRANGE gives them
local entries, bytes, from = {}, 0, ARGV[1] .. '-1'
while #entries < tonumber(ARGV[2]) and bytes < tonumber(ARGV[3]) do
  local entry = redis.call('XRANGE', KEYS[1], from, '+', 'COUNT', 1)[1]
  if not entry then break end
  entries[#entries + 1], from = entry, string.sub(entry[1], 1, -2) .. '1'
  for _, field in ipairs(entry[2]) do bytes = bytes + #field end
end
return entries

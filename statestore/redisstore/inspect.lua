-- Reads everything that is stored for some topics, at one instant. It implements
-- storage.Engine.Inspect.
--
-- Takes    the keys and the arguments that are named below
-- Returns  for each topic: {topic, record or "", 1 if the index by shape has it or else 0,
--          expiry time or "0", sequences or ""}

local TOPICS, VALUES, SHAPES, EXPIRY, SEQUENCES = unpack(KEYS)
local afterTopic = ARGV[1]
local maxTopics = ARGV[2]
local maxBytes = tonumber(ARGV[3])

-- Reads a topic's entry in a key. If the key is of a wrong type, the topic has no entry, and its record
-- can still be exported.
local function lookUp(command, key, name)
  local reply = redis.pcall(command, key, name)
  return type(reply) == 'string' and reply
end

local result = {}
local bytes = 0
for _, topic in ipairs(call('ZRANGEBYLEX', TOPICS, '(' .. afterTopic, '+', 'LIMIT', 0, maxTopics)) do
  if bytes >= maxBytes then break end
  local record = call('HGET', VALUES, topic) or ''
  local hasShape = lookUp('ZSCORE', SHAPES, shapeKey(topic)) and 1 or 0
  local expiresAt = tonumber(lookUp('ZSCORE', EXPIRY, topic) or 0)
  local sequences = lookUp('HGET', SEQUENCES, topic) or ''
  result[#result + 1] = {topic, record, hasShape, format('%d', expiresAt), sequences}
  bytes = bytes + #record
end
return result

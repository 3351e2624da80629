-- A library for scan.lua. It finds the topics of several shapes in the index by shape, and merges them
-- into the order of the index by topic. See storage.Scan.ViaShapes.
--
-- A bound is as ZRANGEBYLEX takes it: "[" or "(", and then a key.

local AFTER_ALL = '\255' -- storage.AfterAll

-- Returns the start of the keys of each shape that fits a Lua pattern: the shape and a space. It returns
-- nil if more than maxShapes start with the prefix.
local function findShapes(shapesKey, prefix, pattern, maxShapes)
  local keyPrefixes = {}
  local lowerBound, upperBound = '[' .. prefix, '(' .. prefix .. AFTER_ALL
  for _ = 0, maxShapes do
    local key = call('ZRANGEBYLEX', shapesKey, lowerBound, upperBound, 'LIMIT', 0, 1)[1]
    if not key then return keyPrefixes end
    local shape = match(key, '^[^ ]*')
    if find(shape, pattern) then keyPrefixes[#keyPrefixes + 1] = shape .. ' ' end
    lowerBound = '(' .. shape .. ' ' .. AFTER_ALL
  end
  return nil
end

-- Returns a function that reads the topics of the shapes between two bounds, in order.
--
-- That function takes a lower bound and a count. The bound must be just after the last topic that it has
-- returned, or after that topic's group. It returns the topics, and how many others it had to step over.
local function mergeShapes(shapesKey, topicsKey, keyPrefixes, firstBound, upperBound)
  local function readShape(keyPrefix, lowerBound, count)
    local from = sub(lowerBound, 1, 1) .. keyPrefix .. sub(lowerBound, 2)
    local to = sub(upperBound, 1, 1) .. keyPrefix .. sub(upperBound, 2)
    local keys = call('ZRANGEBYLEX', shapesKey, from, to, 'LIMIT', 0, count)
    for i = 1, #keys do keys[i] = sub(keys[i], #keyPrefix + 1) end
    return keys
  end

  -- The next topic of each shape that has one left. The first in order is at the end of the list.
  local heads = {}
  local function addHead(keyPrefix, lowerBound)
    local topic = readShape(keyPrefix, lowerBound, 1)[1]
    if not topic then return end
    -- Lua compares text by the server's locale, and not by bytes. So the order comes from the index by topic.
    local rank = call('ZLEXCOUNT', topicsKey, '-', '(' .. topic)
    local low, high = 1, #heads + 1
    while low < high do
      local middle = math.floor((low + high) / 2)
      if heads[middle].rank > rank then low = middle + 1 else high = middle end
    end
    table.insert(heads, low, {keyPrefix = keyPrefix, topic = topic, rank = rank})
  end
  for _, keyPrefix in ipairs(keyPrefixes) do addHead(keyPrefix, firstBound) end

  return function(lowerBound, count)
    local skippedGroup = sub(lowerBound, -1) == AFTER_ALL and sub(lowerBound, 2, -2)
    local topics, steppedOver = {}, 0
    while #heads > 1 and #topics < count do
      local head = table.remove(heads)
      if skippedGroup and sub(head.topic, 1, #skippedGroup) == skippedGroup then
        steppedOver = steppedOver + 1
      else
        topics[#topics + 1] = head.topic
        lowerBound = '(' .. head.topic
      end
      addHead(head.keyPrefix, lowerBound)
    end
    if #heads == 1 and #topics < count then -- The last shape needs no merging.
      for _, topic in ipairs(readShape(heads[1].keyPrefix, lowerBound, count - #topics)) do
        topics[#topics + 1] = topic
      end
    end
    return topics, steppedOver
  end
end

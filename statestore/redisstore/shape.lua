-- Comes before each script that needs it. See storage.ShapeKey.
local function shapeKey(topic) return string.gsub(topic, '([^.]+%.)[^.]+%.', '%1') .. ' ' .. topic end

-- Finds the topics that have a past, but that the index of histories lacks. It implements
-- storage.Histories.UnlistedHistories.
--
-- Takes    the index as its first key, and then the past of each topic; as arguments, the topics
-- Returns  {topic, ...}

local HISTORY_TOPICS = KEYS[1]

local unlisted = {}
for i, topic in ipairs(ARGV) do
  -- If the index is of a wrong type, pcall returns an error, which counts as listed. Reading the index reports that.
  local isListed = redis.pcall('ZSCORE', HISTORY_TOPICS, topic)
  if not isListed and call('EXISTS', KEYS[1 + i]) == 1 then unlisted[#unlisted + 1] = topic end
end
return unlisted

-- A library for apply.lua, which describes drafts: what a commit does about damaged data. It uses the keys
-- and the records of commit.lua. damage.go explains why Go must help.

local UNKNOWN_REVISION = 1 -- storage.UnknownRevision

local doubtedTopics = {}  -- whose records Go must test before the commit can be made
local damagedOps = {}     -- the numbers of the operations that have met damage
local mendedExpiries = {} -- by topic: the time that the expiry set must have instead of its own, or 0 for none

-- Reads a record's header, without testing the checksum. It returns the revision, the expiry, the schema
-- name and the fingerprint, or nothing if the header does not parse.
local function readHeader(record)
  -- This skips the checksum and the stored time before the schema name, and the writer after it.
  local revision, expiresAt, schemaName, fingerprint = match(record, '^(%d+) (%d+) [%d,]*:?([^ :]+)[^ ]* ([^ ]+) ')
  if not revision then return end
  revision = tonumber(revision)
  if revision == 0 or revision >= 2^53 then return end
  return revision, expiresAt == '0' and 0 or tonumber(expiresAt), schemaName, fingerprint
end

-- Reports whether a draft still has the value that is in Redis.
local function isUnchanged(draft) return not draft.record and not draft.removed end

-- Asks Go to test a draft's record, unless Go has had its turn.
local function doubt(draft, options)
  if options.recordsTested or draft.damaged or not isUnchanged(draft) then return end
  doubtedTopics[#doubtedTopics + 1] = draft.topic
end

-- Compares a draft's expiry with the expiry set. If they differ, one of the two is damaged, and
-- the other is believed.
local function confirmExpiry(draft, options)
  local score = call('ZSCORE', EXPIRY, draft.topic)
  local indexed = score and math.max(tonumber(score) or 1, 1) or 0
  if draft.damaged then
    draft.expiresAt = indexed
    draft.oldExpiresAt = indexed
  elseif indexed ~= draft.expiresAt then
    if draft.revision > 0 then doubt(draft, options) end
    mendedExpiries[draft.topic] = draft.expiresAt
  end
end

-- Returns a draft's record, so that Go can tell a damaged record from one that is at another revision.
-- It returns "" once the reply has grown large.
local recordBytesLeft = 4 * 2^20
local function recordForRefusal(draft)
  if not isUnchanged(draft) or recordBytesLeft <= 0 then return '' end
  local record = oldRecords[draft.first] or ''
  recordBytesLeft = recordBytesLeft - #record
  return record
end

-- Lets a reset job stay completed when the jobs before it have made the same outputs again.
--
-- A rerun puts such jobs in groups, and writes three kinds of field in the hash `cutoffs`:
--   'j' and a job     its group
--   'g' and a group   how many of its conditions are yet to come true; removed once one has failed
--   'u' and a job     the conditions on it, each 'GROUP:PLACE:DIGEST' for one of its outputs.
--                     Without a digest, the condition is that the job does not run.

local DIGESTS_IN_MEASURES, OUTPUTS_IN_DIGESTS, DIGEST_LENGTH = 14, 3, 12

local function take(wf, field)
  local value = call('HGET', key.cutoffs(wf.id), field)
  if value then call('HDEL', key.cutoffs(wf.id), field) end
  return value
end

-- `outputs` has the digests of what the job made, or is nil if it did not run.
local function decide(wf, conditions, outputs)
  local name = key.cutoffs(wf.id)
  for group, place, digest in conditions:gmatch('(%d+):(%d+):(%S*)') do
    local from = place * DIGEST_LENGTH + 1
    if outputs and (digest == '' or outputs:sub(from, from + DIGEST_LENGTH - 1) ~= digest) then
      call('HDEL', name, 'g' .. group)
    elseif call('HEXISTS', name, 'g' .. group) == 1 then
      call('HINCRBY', name, 'g' .. group, -1)
    end
    budget = budget - 1
  end
end

-- Decides the conditions on a job that has run and completed, with these `measures`.
function cutoffs.note_completed(wf, index, measures)
  local conditions = take(wf, 'u' .. index)
  if conditions then
    local digests = cjson.decode(measures)[DIGESTS_IN_MEASURES]
    decide(wf, conditions, type(digests) == 'table' and digests[OUTPUTS_IN_DIGESTS] or '')
  end
end

-- Has a job run in any case. Returns its group, if it had one.
function cutoffs.withdraw(job)
  return take(job.workflow, 'j' .. job.index)
end

-- Whether a job that waits for no other any more is to be completed without running.
function cutoffs.spares(job)
  local wf = job.workflow
  local group = cutoffs.withdraw(job)
  if not group or wf.record.has_cutoffs == 'suspended' then return false end
  if call('HGET', key.cutoffs(wf.id), 'g' .. group) ~= '0' then return false end
  decide(wf, take(wf, 'u' .. job.index) or '')
  return true
end

-- A reset can undo a condition that had come true. The groups stay for the next rerun to read.
function cutoffs.suspend(wf)
  wf.record.has_cutoffs = wf.record.has_cutoffs and 'suspended'
end

function cutoffs.forget(wf)
  call('UNLINK', key.cutoffs(wf.id))
  wf.record.has_cutoffs = nil
end

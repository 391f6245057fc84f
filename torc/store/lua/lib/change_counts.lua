-- Counts each attempt's changes to its own workflow, to notice one that a restart has undone.
-- change_counts.py keeps a second count on the attempt's machine.

function change_counts.is_short(wf, token, count)
  return count > 0 and count > tonumber(call('HGET', key.change_counts(wf.id), token) or 0)
end

local function calling_attempt(wf)
  local attempt = wf and wf.record.stage == 'open' and args.attempt
  return attempt and attempt.origin == wf.record.author and attempt
end

-- A job must not build on a change that is gone.
function change_counts.is_caller_ahead(wf)
  local attempt = calling_attempt(wf)
  return attempt and change_counts.is_short(wf, attempt.token, attempt.count)
end

-- The new count, if the caller is a job of this workflow. A replay may count again.
function change_counts.add(wf)
  local attempt = calling_attempt(wf)
  return attempt and call('HINCRBY', key.change_counts(wf.id), attempt.token, 1)
end

-- The broker's count of each attempt's changes to its workflow. tallies.py keeps the other.

function tallies.is_short(wf, token, count)
  return count > 0 and count > tonumber(call('HGET', key.tallies(wf.id), token) or 0)
end

local function callers_tally(wf)
  local tally = wf and wf.record.stage == 'open' and args.tally
  return tally and tally.origin == wf.record.author and tally
end

-- A job must not build on a change that is gone.
function tallies.is_caller_ahead(wf)
  local tally = callers_tally(wf)
  return tally and tallies.is_short(wf, tally.token, tally.count)
end

-- The new count, if the caller is a job of this workflow. A replay may count again.
function tallies.add(wf)
  local tally = callers_tally(wf)
  return tally and call('HINCRBY', key.tallies(wf.id), tally.token, 1)
end

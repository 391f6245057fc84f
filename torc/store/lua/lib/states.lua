-- Reads and writes the one-character state code of each job. Writes to neighbours are joined into
-- one command, and are logged together as events.

local SHOWN = '[^' .. AHEAD .. ']' -- A claim made ahead is no event.

function states.flush(wf)
  local run = wf.state_run
  if run then
    local codes = table.concat(run)
    call('SETRANGE', key.states(wf.id), wf.state_run_first, codes)
    if codes:find(SHOWN) then wf.moves[#wf.moves + 1] = wf.state_run_first .. ':' .. codes end
    wf.state_run = nil
  end
end

function states.write(wf, index, code)
  local run = wf.state_run
  if run and index == wf.state_run_first + #run then
    run[#run + 1] = code
  else
    states.flush(wf)
    wf.state_run, wf.state_run_first = {code}, index
  end
end

function states.read(wf, first, last)
  states.flush(wf)
  return call('GETRANGE', key.states(wf.id), first, last)
end

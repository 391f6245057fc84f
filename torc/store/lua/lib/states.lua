-- The letter of each job. Writes to neighbours are joined, and each such run is also the event.

function states.flush(wf)
  local run = wf.state_run
  if run then
    local letters = table.concat(run)
    call('SETRANGE', key.states(wf.id), wf.state_run_first, letters)
    wf.moves[#wf.moves + 1] = wf.state_run_first .. ':' .. letters
    wf.state_run = nil
  end
end

function states.write(wf, index, letter)
  local run = wf.state_run
  if run and index == wf.state_run_first + #run then
    run[#run + 1] = letter
  else
    states.flush(wf)
    wf.state_run, wf.state_run_first = {letter}, index
  end
end

function states.read(wf, first, last)
  states.flush(wf)
  return call('GETRANGE', key.states(wf.id), first, last)
end

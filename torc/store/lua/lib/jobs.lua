-- Loads jobs and changes their states. Every change of state goes through `jobs.move`.

local function profile_of(wf, digest)
  local profile = wf.profiles[digest]
  if not profile then
    local text = call('HGET', key.profiles(wf.id), digest)
    local queue, cancels, outlives_lease = text:match('^(%S+) (%d)(%d)')
    profile = {
      digest = digest, text = text, queue = queue,
      cancels = cancels == '1', outlives_lease = outlives_lease == '1',
    }
    wf.profiles[digest] = profile
    budget = budget - 2
  end
  return profile
end

function jobs.from_row(wf, index, state, row)
  local digest, score, barrier = row:match('^%["([^"]+)",([^,]+),([^,]+),')
  return {
    workflow = wf, index = index, state = state, row = row, score = score, barrier = barrier,
    profile = wf.profiles[digest] or profile_of(wf, digest),
  }
end

-- Pass `state` if it is known.
function jobs.load(wf, index, state)
  local row = columns.get(wf, 'jobs', index)
  return row and jobs.from_row(wf, index, state or states.read(wf, index, index), row)
end

function jobs.name(row)
  return cjson.decode(row)[5]
end

-- Visits the jobs from `first` to `last` whose codes match `pattern`.
function jobs.each(wf, first, last, pattern, visit, argument)
  while first <= last do
    local page_end = columns.page_end(first, last)
    local codes = states.read(wf, first, page_end)
    local at = codes:find(pattern)
    local rows = at and columns.slice(wf, 'jobs', first, page_end)
    while at do
      visit(jobs.from_row(wf, first + at - 1, codes:sub(at, at), rows[at]), argument)
      budget = budget - 1
      at = codes:find(pattern, at + 1)
    end
    budget = budget - 2
    first = page_end + 1
  end
end

-- Adds a job to the counters and sets of its state, or with a `sign` of -1 takes it out of them.
local function count(job, sign)
  local wf, state = job.workflow, job.state
  local counts, queue = wf.record.counts, job.profile.queue
  counts[state] = (counts[state] or 0) + sign
  if IS_UNFINISHED[state] then
    wf.unfinished_deltas[queue] = (wf.unfinished_deltas[queue] or 0) + sign
  end
  if state == READY then
    if sign > 0 then queues.add(job) else queues.remove(job) end
  end
  wf.changed = true
end

local IS_FAILURE = {[FAILED] = true, [TERMINATED] = true, [PENDING_FAILED] = true}

-- A workflow that `max_failures` has halted cancels a job in place of letting it wait to run.
function jobs.move(job, state)
  local wf, before = job.workflow, job.state
  if wf.record.halted and job.profile.cancels and (state == READY or state == DELAYED) then
    state = CANCELED
  end
  if before == DELAYED then writes.later('ZREM', key.delayed(wf.id), job.index) end
  count(job, -1)
  job.state = state
  count(job, 1)
  if wf.record.flaky and (before == COMPLETED or state == COMPLETED) then tries.count_flaky(job) end
  states.write(wf, job.index, state)
  if wf.record.gated and not IS_AWAITED[state] then gates.notify(wf, job.index) end
  if IS_FAILURE[state] and not IS_FAILURE[before] then failure_limit.count(wf) end
end

-- The broker's last restart before a job was added, as text. It tells the job from a forgotten one
-- that had the same index, id and name.
function jobs.added_after(wf, index)
  local additions = wf.record.additions
  for at = additions and #additions or 0, 1, -1 do
    if additions[at][1] <= index then return additions[at][2] end
  end
  return '0'
end

local function note_addition(wf, first)
  local restart = tostring(namespace.restarted_at())
  if jobs.added_after(wf, first) ~= restart then
    wf.record.additions, wf.changed = wf.record.additions or {}, true
    table.insert(wf.record.additions, {first, restart})
  end
end

-- Counts rows that were just added, as uninitialized.
function jobs.count_new(wf, first, added, rows_by_digest)
  note_addition(wf, first)
  local counts = wf.record.counts
  counts[UNINITIALIZED] = (counts[UNINITIALIZED] or 0) + added
  call('SETRANGE', key.states(wf.id), first, UNINITIALIZED:rep(added))
  for digest, rows in pairs(rows_by_digest) do
    local queue = profile_of(wf, digest).queue
    wf.unfinished_deltas[queue] = (wf.unfinished_deltas[queue] or 0) + rows
  end
end

function jobs.rewrite(job, row)
  count(job, -1)
  columns.set(job.workflow, 'jobs', job.index, row)
  count(jobs.from_row(job.workflow, job.index, job.state, row), 1)
end

-- An uninitialized job joins the run. A blocked one then waits for its barrier to be armed.
function jobs.admit(job)
  local is_canceled = job.workflow.record.canceled
  jobs.move(job, is_canceled and CANCELED or job.barrier == '-1' and READY or BLOCKED)
end

function jobs.delay(job, milliseconds)
  local wf = job.workflow
  jobs.move(job, DELAYED)
  if job.state ~= DELAYED then return end -- A halt has canceled it.
  writes.later('ZADD', key.delayed(wf.id), now + milliseconds, job.index)
  call('ZADD', key.maintenance(), 'LT', now + milliseconds, 'w' .. wf.id)
end

-- Gives a job a state from outside. A claimed one keeps its place until its attempt has ended.
function jobs.force(job, state)
  local wf = job.workflow
  if IS_OWNED[job.state] then
    attempts.stop(wf, job.index, state)
    if job.state ~= STOPPING then jobs.move(job, STOPPING) end
  elseif job.state ~= state and job.state ~= DELETED then
    jobs.finish_forcing(job, state)
  end
end

-- The second half of `force`, once nothing of the job runs.
function jobs.finish_forcing(job, state)
  local wf = job.workflow
  if state == UNINITIALIZED or state == DELETED then
    if wf.record.has_cutoffs then cutoffs.withdraw(job) end
    if wf.record.has_canceled_on_purpose then
      writes.later('SREM', key.canceled_on_purpose(wf.id), job.index)
    end
  end
  if state == DELETED then
    writes.later('HDEL', key.results(wf.id), job.index)
    if job.index < (wf.record.named or 0) then
      writes.later('HDEL', key.names(wf.id), jobs.name(job.row))
    end
  end
  jobs.move(job, state)
  if state == UNINITIALIZED or state == DELETED then
    writes.later('HDEL', key.tries(wf.id), job.index) -- After the move, which reads it.
  end
end

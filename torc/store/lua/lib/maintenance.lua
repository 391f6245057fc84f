-- Runs one step of the deferred work of a workflow (plans, dependencies, retries) or of a runner
-- (its lease, and taking back its attempts), and schedules the next step.

local PER_STEP = 100
-- A lease that ran out while the broker was frozen, asleep or cut off is renewed within this.
-- It is longer than a runner's time between renewals.
local GRACE_MILLISECONDS = 30000
-- The lease of a runner in an allocation, once its workflow, and so its watcher, is gone.
local ORPHAN_LEASE_MILLISECONDS = 300000

-- When the next retry is due, if one waits.
local function release_retries(wf)
  local name = key.delayed(wf.id)
  writes.flush_key(name)
  for _, index in ipairs(call('ZRANGEBYSCORE', name, '-inf', now, 'LIMIT', 0, 5 * PER_STEP)) do
    jobs.move(jobs.load(wf, tonumber(index), DELAYED), READY)
  end
  writes.flush_key(name)
  return call('ZRANGE', name, 0, 0, 'WITHSCORES')[2]
end

function maintenance.workflow(wf)
  if wf.record.stage == 'draft' then plans.adopt(wf, 'delete') end
  local is_done = plans.advance(wf) and (wf.record.stage ~= 'open' or gates.resume(wf))
  local due_at = not is_done and now or wf.record.stage == 'open' and release_retries(wf)
  local expires_at = wf.record.stage == 'open' and edits.expire(wf)
  if expires_at then due_at = min(tonumber(due_at or expires_at), expires_at) end
  namespace.schedule('w' .. wf.id, due_at)
end

local function is_orphan(runner)
  return runner.offer.scope ~= '0' and not workflows.find(runner.offer.scope)
end

-- When to look at the lease again, or nil if it has run out or there is none.
local function watch_lease(runner)
  local state = runner.state
  local lease = runner.offer.lease or (is_orphan(runner) and ORPHAN_LEASE_MILLISECONDS)
  if not lease then return end
  local ends_at = max(state.seen_at, namespace.restarted_at()) + lease
  if now < ends_at then return ends_at end
  if not state.overdue or state.overdue < ends_at then
    state.overdue, runner.changed = now + min(GRACE_MILLISECONDS, floor(lease / 2)), true
    runners.wake(runner.id)
  end
  if now < state.overdue then return state.overdue end
  runners.retire(runner, 'lost')
end

local function take_back(runner, attempt)
  local status, wf = runner.state.status, workflows.find(attempt.workflow)
  -- A lease proves nothing about a job that its runner never suspends.
  local job = status == 'lost' and wf and jobs.load(wf, tonumber(attempt.index), RUNNING)
  if job and job.profile.outlives_lease then return end
  local kept_until = wf and transfers.kept_until(runner, attempt.token)
  if kept_until then
    runner.state.kept_until = kept_until
    return
  end
  -- A death is reported when it happens. Of any other loss, only the last word from it is known.
  local ran_until = status == 'dead' and runner.state.ended_at or runner.state.seen_at
  local seconds = max(ran_until - attempt.started, 0) / 1000
  local measures = '[-128,' .. seconds .. ',null,null,null,null,null,"runner_lost"]'
  local never_started = (status == 'left' and not transfers.has_ended(runner, attempt.token))
    or (attempt.is_ahead and runner.state.are_starts_known)
  local outcome = never_started and 'unstarted' or attempt.is_ahead and 'unheard' or 'lost'
  if outcome == 'lost' then runners.note_lost_job(runner, attempt) end
  attempts.settle(runner, attempt, outcome, seconds, 0, measures)
  if wf then gates.resolve(wf) end
  budget = budget - 6
end

-- True when all are dealt with.
local function take_back_attempts(runner)
  local state, name = runner.state, key.attempts(runner.id)
  while state.cursor and budget > 0 do
    local reply = call('HSCAN', name, state.cursor, 'COUNT', PER_STEP)
    local flat, seen = reply[2], {}
    for at = 1, #flat, 2 do
      if not seen[flat[at]] then take_back(runner, attempts.parse(flat[at], flat[at + 1])) end
      seen[flat[at]] = true
    end
    writes.flush_key(name)
    state.cursor, runner.changed = reply[1] ~= '0' and reply[1] or nil, true
  end
  return not state.cursor
end

function maintenance.runner(runner)
  local due_at = runner.state.status == 'active' and watch_lease(runner)
  if runner.state.status ~= 'active' then
    local state = runner.state
    if now >= (state.kept_until or math.huge) then state.cursor, state.kept_until = '0', nil end
    due_at = not take_back_attempts(runner) and now or state.kept_until
    if state.status ~= 'left' then runners.list_as_lost(runner) end
    if is_orphan(runner) and call('EXISTS', key.attempts(runner.id)) == 0 then
      runners.forget(runner.id)
      due_at = nil
    end
  end
  namespace.schedule('r' .. runner.id, due_at)
end

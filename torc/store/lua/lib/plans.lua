-- Carries out plans: changes such as a start, a reset or a cancel, which touch every job and so go
-- a page at a time. A workflow's `plan` lists the phases that are left, and its `cursor` says how
-- far the first has come. Nothing is claimed until the plan is done.

-- Calls `visit` with page after page of a column. True when it has come to the end.
local function sweep(wf, column, visit)
  local record, last = wf.record, columns.size(wf, column) - 1
  while record.cursor <= last and budget > 0 do
    local page_end = columns.page_end(record.cursor, last)
    visit(record.cursor, page_end)
    record.cursor = page_end + 1
  end
  return record.cursor > last
end

-- Each phase has a `begin`, which may be left out, and a `step`, which is true once it is done.
local phases = {
  publish = {}, edit = {}, reset = {}, admit = {}, arm = {}, halt = {}, cancel = {}, delete = {},
}

function phases.publish.begin(wf)
  wf.record.stage = 'open'
  call('ZADD', key.workflows(), wf.id, wf.id)
  workflows.log(wf, 'workflow_created')
end

function phases.publish.step() return true end

function phases.edit.begin(wf)
  gates.forget(wf)
  workflows.note_edited(wf, 'files')
  workflows.note_edited(wf, 'user_data')
  workflows.log(wf, 'workflow_edited')
end

function phases.edit.step(wf) return edits.advance(wf) end

function phases.reset.begin(wf)
  local record = wf.record
  record.is_rerun, record.started, record.canceled = record.is_rerun or record.started, nil, nil
  record.failures, record.halted = nil, nil
  gates.forget(wf)
  cutoffs.suspend(wf)
  workflows.log(wf, 'workflow_reset')
end

function phases.reset.step(wf)
  while budget > 0 do
    local ranges = call('LPOP', key.selection(wf.id))
    if not ranges then return true end
    for first, last in columns.ranges(ranges) do
      jobs.each(wf, first, last, '.', jobs.force, UNINITIALIZED)
    end
  end
end

function phases.admit.begin(wf)
  local record = wf.record
  if record.is_rerun then record.run, record.first_claim_at = record.run + 1, nil end
  if not record.started then
    workflows.log(wf, 'workflow_started', '{"run_id":' .. record.run .. '}')
  end
  record.started, record.is_rerun = true, nil
  call('UNLINK', key.canceled_while_held(wf.id))
  gates.forget(wf)
end

function phases.admit.step(wf)
  return sweep(wf, 'jobs', function(first, last)
    jobs.each(wf, first, last, UNINITIALIZED, jobs.admit)
  end)
end

function phases.arm.step(wf)
  return gates.resume(wf) and sweep(wf, 'gates', function(first, last)
    gates.arm_rows(wf, first, last)
    gates.resolve(wf)
  end) and not wf.due[1]
end

local function cancel_unless_meant_to_run(job)
  if job.profile.cancels then jobs.move(job, CANCELED) end
end

-- Blocked jobs are left to their gates, so that a report still waits for the jobs that run.
function phases.halt.step(wf)
  if wf.record.cursor == 0 then gates.forget(wf) end
  return sweep(wf, 'jobs', function(first, last)
    jobs.each(wf, first, last, '[' .. READY .. DELAYED .. ']', cancel_unless_meant_to_run)
  end)
end

function phases.cancel.begin(wf)
  wf.record.canceled = true
  gates.forget(wf)
end

function phases.cancel.step(wf)
  return sweep(wf, 'jobs', function(first, last)
    jobs.each(wf, first, last, ANY_UNFINISHED, jobs.force, CANCELED)
  end)
end

function phases.delete.begin(wf) return deletion.begin(wf) end

function phases.delete.step(wf) return deletion.step(wf) end

local function phase_of(wf)
  return phases[wf.record.plan:match('%a+')]
end

local function begin_phase(wf, plan)
  wf.record.plan, wf.record.cursor, wf.changed = plan, plan and 0, true
  if plan and phase_of(wf).begin then phase_of(wf).begin(wf) end
end

function plans.adopt(wf, plan)
  edits.count_revision(wf)
  wf.record.plan_by = args.by -- Another client's scripts may finish the plan.
  begin_phase(wf, plan)
  namespace.schedule('w' .. wf.id, now)
end

local function wake_runners(wf)
  queues.flush()
  exclusions.wake_for_ready(wf)
end

-- True when no plan is left.
function plans.advance(wf)
  while wf.record.plan do
    wf.changed = true
    if not phase_of(wf).step(wf) then return false end
    if wf.record.stage == 'deleting' then return true end
    begin_phase(wf, wf.record.plan:match('^%a+ (.*)'))
    if not wf.record.plan then wake_runners(wf) end
  end
  return true
end

#!lua flags=allow-oom
-- Restores the attempts of `runner` that the broker forgot in a restart or a failover.
-- `claims` lists all that the runner has had, oldest first, each with its `report` if it has ended.
-- A forgotten one is taken up again, if nothing has happened to its job since.
-- Returns the tokens of unreported claims that are not the runner's any more, and of reports that
-- belong to a workflow or run which the broker does not have.
-- Refusal: rejoin, if the runner was lost or the broker restarted since it joined.

local runner = runners.caller()
if not runner or runner.state.joined_in ~= namespace.restarted_at() then return refuse('rejoin') end

-- A later claim proves that the attempt before it ended, even if its runner has yet to say so.
local function supersede(job, claim)
  local wf = job.workflow
  writes.flush_key(key.owners(wf.id))
  local id, _, token = attempts.owner(call('HGET', key.owners(wf.id), job.index))
  local owner = runners.load(id)
  local attempt = attempts.load(owner, {token})[1]
  local is_later = job.state ~= STOPPING and claim.attempt >= tonumber(attempt.number)
    or job.state == STOPPING and claim.run > tonumber(attempt.run)
  if is_later and owner.state.epoch ~= namespace.restarted_at() then
    attempts.settle(owner, attempt, 'unstarted', 0, 0)
  end
  return jobs.load(wf, job.index)
end

local WAITING = '[' .. READY .. BLOCKED .. DELAYED .. ']'

local function adopt(wf, claim)
  local job = wf and wf.record.run == claim.run and jobs.load(wf, claim.index)
  local has_started = not claim.report or claim.report[2] ~= 'unstarted'
  if not (job and has_started and (job.state:find(WAITING) or IS_OWNED[job.state])) then
    return false
  end
  -- The index of a job whose addition was forgotten can have gone to another.
  if tonumber(jobs.added_after(wf, job.index)) ~= claim.added_after then return false end
  -- An edit of the job can have been forgotten too, or made since.
  local name, command = unpack(cjson.decode(job.row), 5, 6)
  if name ~= claim.name or command ~= claim.command then return false end
  if IS_OWNED[job.state] then job = supersede(job, claim) end
  local tried = tries.load(wf, job.index)
  if not job.state:find(WAITING) or claim.attempt < tried.attempt then return false end
  if claim.attempt > tried.attempt then
    tried.attempt, tried.retries = claim.attempt, claim.retries
    tries.save(wf, job.index, tried)
  end
  local gpu_group = claim.gpu_group > 0 and tostring(claim.gpu_group) or nil
  local begin = claim.is_ahead and attempts.begin_ahead or attempts.begin
  begin(runner, job, claim.token, claim.run, claim.attempt, gpu_group)
  call('SADD', key.runners(wf.id), runner.id)
  return true
end

local void = {}
for _, claim in ipairs(args.claims) do
  local wf = workflows.find(claim.workflow)
  wf = wf and (wf.record.author or '') == claim.origin and wf
  if not wf then namespace.count_id('workflows', claim.workflow) end
  local is_active = runner.state.status == 'active'
  local known = is_active and attempts.load(runner, {claim.token})[1]
  local is_owned = known or (is_active and adopt(wf, claim))
  if known and known.is_ahead and not (claim.is_ahead or claim.report) then
    attempts.start(runner, known)
  end
  if is_owned and claim.report then attempts.settle_reports(runner, {claim.report}) end
  if not is_owned and not (claim.report and wf and claim.run <= wf.record.run) then
    void[#void + 1] = claim.token
  end
end

if args.is_last then
  runner.state.epoch, runner.changed = namespace.restarted_at(), true
  call('SREM', key.unheard(), runner.id)
end
commit()
return void

#!lua flags=allow-oom
-- `runner` says which `claims` it has had, oldest first, and with each `report` that it gave.
-- One that the broker has forgotten is taken up again, if nothing has happened to its job since.
-- Returns the tokens of unreported claims that are not the runner's any more.

local runner = runners.caller()
if not runner then return {} end

local function adopt(claim)
  local wf = workflows.find(claim.workflow)
  local job = wf and wf.record.run == claim.run and jobs.load(wf, claim.index)
  if not job or not (job.state == READY or job.state == BLOCKED or job.state == DELAYED) then
    return false
  end
  -- A forgotten workflow's id can have gone to another.
  local name, command = unpack(cjson.decode(job.row), 5, 6)
  local tried = tries.load(wf, job.index)
  if name ~= claim.name or command ~= claim.command or claim.attempt < tried.attempt then
    return false
  end
  if claim.attempt > tried.attempt then
    tried.attempt, tried.retries = claim.attempt, claim.retries
    tries.save(wf, job.index, tried)
  end
  attempts.begin(runner, job, claim.token, claim.run, claim.attempt)
  call('SADD', key.runners(wf.id), runner.id)
  return true
end

local lost = {}
for _, claim in ipairs(args.claims) do
  local is_owned = runner.state.status == 'active'
    and (attempts.load(runner, {claim.token})[1] or adopt(claim))
  if is_owned and claim.report then attempts.settle_reports(runner, {claim.report}) end
  if not is_owned and not claim.report then lost[#lost + 1] = claim.token end
end

if args.is_last then
  runner.state.epoch, runner.changed = namespace.restarted_at(), true
  call('SREM', key.unheard(), runner.id)
end
commit()
return lost

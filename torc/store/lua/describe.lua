#!lua flags=allow-oom
-- Updates the record of `runner` with whichever of these are given: its `note`, its `summary`, the
-- milliseconds `left` to it, and that it is `draining`.

local runner = runners.load(args.runner)
if not runner or (args.secret and not runners.caller()) then return end

for _, field in ipairs({'note', 'summary'}) do
  if args[field] then call('HSET', key.runner(runner.id), field, args[field]) end
end
if args.left then runner.state.claims_until = now + args.left end
if args.draining and not runner.state.draining then
  local is_new = not runner.state.draining
  runner.state.draining, runner.state.stopped_by = true, args.by
  if is_new then runners.log(runner, 'runner_draining') end
  runners.wake(runner.id)
end
runner.changed = true
commit()

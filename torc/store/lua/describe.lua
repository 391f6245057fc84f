#!lua flags=allow-oom
-- Sets what is given of the `note`, `summary`, time `left` and `draining` of `runner`.

local runner = runners.load(args.runner)
if not runner or (args.secret and not runners.caller()) then return end

for _, field in ipairs({'note', 'summary'}) do
  if args[field] then call('HSET', key.runner(runner.id), field, args[field]) end
end
if args.left then runner.state.claims_until = now + args.left end
if args.draining then
  runner.state.draining = true
  runners.wake(runner.id)
end
runner.changed = true
commit()

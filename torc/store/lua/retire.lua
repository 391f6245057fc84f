#!lua flags=allow-oom
-- Settles `reports` that `runner` could not deliver, or ends it with a `status`: left, dead, evicted.

local runner = runners.load(args.runner)
if not runner or (args.secret and not runners.caller()) then return end

attempts.settle_reports(runner, args.reports or {})
local status = runner.state.status
if args.status and (status == 'active' or status == 'lost') then runners.retire(runner, args.status) end
commit()

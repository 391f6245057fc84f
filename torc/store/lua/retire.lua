#!lua flags=allow-oom
-- Records `reports` that `runner` could not deliver itself and, given a `status`, ends the runner.
-- With `starts`, the caller knows that no other job which the runner claimed ahead has started.
-- Refusal: rejoin, if it is the runner itself that calls and the broker may lack its results.

local runner = runners.load(args.runner)
local has_left = runner and runner.state.status == 'left'
if args.secret and not (has_left or runners.trusted_caller()) then return refuse('rejoin') end
if not runner then return end

attempts.settle_reports(runner, args.reports or {})
if args.starts then
  attempts.start_all(runner, args.starts)
  runner.state.are_starts_known, runner.changed = true, true
end
local status = runner.state.status
if args.status and (status == 'active' or status == 'lost' or runner.state.kept_until) then
  runner.state.stopped_by = args.by or runner.state.stopped_by
  runners.retire(runner, args.status)
end
commit()

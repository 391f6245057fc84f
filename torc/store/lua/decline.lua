#!lua flags=allow-oom
-- Notes that the daemon `runner` takes no job of `workflow`, for a `reason`. Without a reason, it
-- takes them again. Refusal: rejoin.

local runner = runners.trusted_caller()
if not runner then return refuse('rejoin') end
local wf = workflows.find(args.workflow)
if not wf then return end

if args.reason then
  call('HSET', key.declines(wf.id), exclusions.field(runner), args.reason)
else
  call('HDEL', key.declines(wf.id), exclusions.field(runner))
end
wf.record.has_declines, wf.changed = call('EXISTS', key.declines(wf.id)) == 1 or nil, true
commit()

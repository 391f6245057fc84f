#!lua flags=allow-oom
-- Sets whether unlabeled daemons may take the jobs of `workflow`: they may if `is_shared`.
-- Refusal: no_workflow.

local wf = workflows.find(args.workflow)
if not wf then return refuse('no_workflow', args.workflow) end

wf.record.unshared, wf.changed = not args.is_shared or nil, true
if args.is_shared then exclusions.wake_for_ready(wf) end
commit()

#!lua flags=allow-oom
-- Cancels those of the jobs at `indexes` of `workflow` that no runner has, so that they never start.
-- Returns the indexes of all that are canceled now, as a replay then does too.
-- Refusals: no_workflow, restarted (since `restarted_at`, so an index may name another job).

local wf = workflows.find(args.workflow)
if not wf then return refuse('no_workflow', args.workflow) end
if args.restarted_at ~= namespace.restarted_at() then return refuse('restarted') end

local IS_WAITING = {[READY] = true, [BLOCKED] = true, [DELAYED] = true}
local canceled = {}
for _, index in ipairs(args.indexes) do
  local job = jobs.load(wf, index)
  if job and IS_WAITING[job.state] then jobs.move(job, CANCELED) end
  if job and job.state == CANCELED then canceled[#canceled + 1] = index end
end
budget = budget - 2 * #args.indexes
gates.resolve(wf)
commit()
return canceled

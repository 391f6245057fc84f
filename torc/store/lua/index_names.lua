#!lua
-- Adds the next pages of `workflow` to its index of job names. Returns how many jobs are left.
-- Refusal: no_workflow.

local wf = workflows.find(args.workflow)
if not wf then return refuse('no_workflow', args.workflow) end

local first, size = wf.record.named or 0, columns.size(wf, 'jobs')
local stop = min(first + 4 * PAGE_ROWS, size)
if first < stop then
  jobs.each(wf, first, stop - 1, '[^' .. DELETED .. ']', function(job)
    writes.later('HSET', key.names(wf.id), jobs.name(job.row), job.index)
  end)
  wf.record.named, wf.changed = stop, true
  commit()
end
return size - stop

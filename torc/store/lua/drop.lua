#!lua flags=allow-oom
-- Deletes the completed jobs in the `ranges` of `workflow`, and frees their rows. The workflow
-- counts them as `dropped`. Nothing may wait for them any more.
-- Refusals: no_workflow, restarted (since `restarted_at`, so an index may name another job).

local wf = workflows.find(args.workflow)
if not wf then return refuse('no_workflow', args.workflow) end
if args.restarted_at ~= namespace.restarted_at() then return refuse('restarted') end

local by_page = {}
local function drop(job)
  jobs.finish_forcing(job, DELETED)
  local page = floor(job.index / PAGE_ROWS)
  by_page[page] = by_page[page] or {}
  table.insert(by_page[page], job)
end
for first, last in columns.ranges(args.ranges) do jobs.each(wf, first, last, COMPLETED, drop) end

for page, dropped in pairs(by_page) do
  wf.record.dropped = (wf.record.dropped or 0) + #dropped
  local codes = states.read(wf, page * PAGE_ROWS, (page + 1) * PAGE_ROWS - 1)
  if codes == DELETED:rep(PAGE_ROWS) then
    call('UNLINK', key.page(wf.id, 'jobs', page))
  else
    for _, job in ipairs(dropped) do
      columns.set(wf, 'jobs', job.index, job.row:match('^[^,]+,[^,]+,[^,]+,[^,]+,') .. '"","",{}]')
    end
  end
end
commit()

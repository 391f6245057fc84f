#!lua flags=allow-oom
-- Puts the jobs at `indexes` of `workflow` in `state` without running them, as a cancel or a delete
-- does. A running job is stopped first. A cancel `on_purpose` is remembered, for reruns to respect.
-- Refusal: no_workflow.

local wf = workflows.find(args.workflow)
if not wf then return refuse('no_workflow', args.workflow) end
if workflows.has_receipt(wf.id, args.receipt) then return end

workflows.add_receipt(wf.id, args.receipt)
for _, index in ipairs(args.indexes) do
  local job = jobs.load(wf, index)
  if job then jobs.force(job, args.state) end
  if job and args.on_purpose then
    writes.later('SADD', key.canceled_on_purpose(wf.id), index)
    wf.record.has_canceled_on_purpose, wf.changed = true, true
  end
  -- A start resets what depends on an uninitialized job, and has to know to spare this one.
  if job and args.state == CANCELED and not wf.record.started then
    writes.later('SADD', key.canceled_while_held(wf.id), index)
  end
end
if args.state == DELETED then edits.count_revision(wf) end
budget = budget - 2 * #args.indexes
gates.resolve(wf)
commit()

#!lua
-- Writes to `workflow` only if it still exists: plain Redis `commands`, an `event`, or the totals
-- `restored` by an import. The commands may edit rows of a `column`, or write what `is_derived`
-- from the workflow and so is no edit of it. `swaps` set hash fields that still have an old value.
-- `has_retries` says that the commands give jobs retries, so that flaky ones are counted.
-- Returns the change count of the calling `attempt`, if there is one.
-- Refusals: no_workflow, undone.

local wf = workflows.find(args.workflow)
if not wf then return refuse('no_workflow', args.workflow) end
if change_counts.is_caller_ahead(wf) then return refuse('undone') end

for _, command in ipairs(args.commands or {}) do call(unpack(command)) end
for _, swap in ipairs(args.swaps or {}) do
  local name, field, old, new = unpack(swap)
  if call('HGET', name, field) == old then call('HSET', name, field, new) end
end
if args.commands and not args.is_derived then edits.count_revision(wf) end
workflows.log_edit(wf)
if args.column then workflows.note_edited(wf, args.column) end
if args.has_cutoffs ~= nil then wf.record.has_cutoffs, wf.changed = args.has_cutoffs or nil, true end
if args.event and not workflows.has_receipt(wf.id, args.receipt) then
  workflows.add_receipt(wf.id, args.receipt)
  workflows.log(wf, unpack(args.event))
end
if args.restored then
  local record = wf.record
  -- The next start begins a new run, so that its results and logs take no old one's place.
  record.run, record.exec_seconds = args.restored.run, args.restored.exec_seconds
  record.is_rerun, wf.changed = true, true
end
if args.has_retries then wf.record.flaky, wf.changed = wf.record.flaky or 0, true end
commit()
return change_counts.add(wf)

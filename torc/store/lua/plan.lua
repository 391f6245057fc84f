#!lua flags=allow-oom
-- Starts a change to all of `workflow`, such as a reset or a cancel, and takes its first step.
-- `plan` lists the phases (see lib/plans.lua), and ARGV has the ranges of jobs that a reset
-- selects. Refusals: forgotten (of a `draft`), no_workflow, busy.

local wf = workflows.load(args.workflow)
if args.draft and not workflows.matches_draft(wf, args.draft) then return refuse('forgotten') end
local is_gone = not wf or wf.record.stage == 'deleting'
if is_gone and args.plan == 'delete' then return end
if is_gone or (wf.record.stage == 'draft' and not args.draft) then
  return refuse('no_workflow', args.workflow)
end
if workflows.has_receipt(wf.id, args.receipt) then return end
if wf.record.plan and args.plan ~= 'delete' then return refuse('busy') end

workflows.add_receipt(wf.id, args.receipt)
for at = 2, #ARGV do writes.later('RPUSH', key.selection(wf.id), ARGV[at]) end
writes.flush()
plans.adopt(wf, args.plan)
maintenance.workflow(wf)
commit()

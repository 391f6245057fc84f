#!lua
-- Adds the steps in ARGV to the edit of `workflow` that `author` is staging, after its `first`
-- ones. With no steps, it drops what that author has staged. See lib/edits.lua.
-- Refusals: no_workflow, outdated (it has left `revision`, or steps are lost), taken.

local wf = workflows.find(args.workflow)
if not wf then return refuse('no_workflow', args.workflow) end

local staged = edits.staged(wf, args.author)
if not ARGV[2] then
  if staged > 0 then edits.drop(wf) end
  return commit()
end
if edits.is_outdated(wf, args.revision) or staged < args.first then return refuse('outdated') end
if edits.is_taken(wf, args.author) then return refuse('taken') end

if staged == 0 then edits.drop(wf) end
if staged == args.first then call('RPUSH', key.edit(wf.id), unpack(ARGV, 2)) end
edits.keep(wf, args.author)
commit()

#!lua flags=no-writes
-- Returns the id and the reason for each of `runners` that the claim keeps from `workflow`.

local wf, found = workflows.find(args.workflow), {}
for _, id in ipairs(wf and args.runners or {}) do
  local runner = runners.load(id)
  local reason = runner and exclusions.reason(runner, wf)
  if reason then found[#found + 1] = {id, reason} end
end
return found

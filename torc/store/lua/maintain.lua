#!lua flags=allow-oom
-- Runs one step of the deferred work that is due first, or `only` of the named item, if that is
-- due. Returns the milliseconds until the next step is due, or nil if there is none.

local function next_due()
  if not args.only then return namespace.next_due() end
  local due_at = call('ZSCORE', key.maintenance(), args.only)
  if due_at then return args.only, max(due_at - now, 0) end
end

local item, wait = next_due()
if wait ~= 0 then return wait end

local is_workflow, id = item:sub(1, 1) == 'w', item:sub(2)
local subject = (is_workflow and workflows or runners).load(id)
if not subject then
  namespace.schedule(item, nil)
elseif is_workflow then
  maintenance.workflow(subject)
else
  maintenance.runner(subject)
end
commit()
return (select(2, next_due()))

#!lua flags=allow-oom
-- Registers `runner` with its `terms`, `offer` and `class`, or revives it after a lost lease.
-- It has `left` milliseconds. Returns 1 if its menus are stocked. Refusals: no_workflow, id_taken.

local runner = runners.load(args.runner)
if runner and not runners.caller() then return refuse('id_taken') end
if not runner then
  local scope = cjson.decode(args.terms).scope
  if scope ~= '0' and not workflows.find(scope) then return refuse('no_workflow', scope) end
  namespace.found(args.server)
  runner = runners.create(args.runner)
  namespace.count_id('runners', args.runner)
end

local state = runner.state
if not state.status or state.status == 'lost' then runners.activate(runner, args.class) end
state.claims_until, state.joined_in = args.left and now + args.left, namespace.restarted_at()
runners.renew(runner)
commit()
return state.status ~= 'active'
  or menus.load_class(runner.terms.scope, runner.terms.class).is_stocked

#!lua flags=allow-oom
-- Registers `runner`, or revives it after a lost lease. `offer` is stored for clients to read, and
-- `script_offer` for scripts; `class` is the node of its class, and it has `left` milliseconds.
-- Returns 1 if its class's queue indexes are complete, and otherwise index_queues.lua must run.
-- Refusals: no_workflow, also if the workflow with its id has another `origin`; id_taken.

local runner = runners.load(args.runner)
if runner and not runners.caller() then return refuse('id_taken') end
if not runner then
  local scope = cjson.decode(args.script_offer).scope
  local wf = workflows.find(scope)
  local is_its_own = wf and (not args.origin or args.origin == (wf.record.author or ''))
  if scope ~= '0' and not is_its_own then return refuse('no_workflow', scope) end
  namespace.initialize(args.server)
  runner = runners.create(args.runner)
  namespace.count_id('runners', args.runner)
end

local state = runner.state
if not state.status or state.status == 'lost' then runners.activate(runner, args.class) end
state.claims_until, state.joined_in = args.left and now + args.left, namespace.restarted_at()
runners.renew(runner)
commit()
return state.status ~= 'active'
  or queue_index.load_class(runner.offer.scope, runner.offer.class).is_stocked

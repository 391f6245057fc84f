#!lua flags=allow-oom
-- Indexes the existing ready queues that a new `class` of runner in `scope` can serve. It starts
-- `from` a workflow and a `cursor` in its queues. Returns where to go on, or nil at the end.

local stored = queue_index.load_class(args.scope, args.class)
if not stored then return end
local class = {id = args.class, scope = args.scope}

local ids = {args.scope}
if args.scope == '0' then
  ids = call('ZRANGEBYSCORE', key.workflows(), args.from, '+inf', 'LIMIT', 0, budget)
end
local cursor = tonumber(ids[1]) == args.from and args.cursor or '0'
for _, id in ipairs(ids) do
  repeat
    if budget <= 1 then return {tonumber(id), cursor} end
    local reply = call('HSCAN', key.heads(id), cursor, 'COUNT', 100)
    cursor, budget = reply[1], budget - 1 - #reply[2]
    for at = 1, #reply[2], 2 do
      local name, wf = reply[2][at], workflows.find(id)
      if wf and not shapes.obstacle(stored.node, shapes.parse(name)) then
        queue_index.update(class, queues.load(wf, name))
      end
    end
  until cursor == '0'
end

stored.is_stocked = true
queue_index.save_class(args.scope, args.class, stored)

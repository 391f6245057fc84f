#!lua flags=allow-oom
-- Puts the queues that already exist on the menus of a new `class` of `scope`, starting `from` a
-- workflow and a `cursor` in its heads. Returns where to go on, or nil at the end.

local stored = menus.load_class(args.scope, args.class)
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
        menus.list(class, queues.load(wf, name))
      end
    end
  until cursor == '0'
end

stored.is_stocked = true
menus.save_class(args.scope, args.class, stored)

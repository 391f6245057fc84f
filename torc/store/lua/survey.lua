#!lua flags=no-writes
-- For each of the names in `queues`, returns 1 if one of `runners` could take such a job once it
-- has room, and otherwise 0.

local function has_taker(shape)
  for _, id in ipairs(args.runners) do
    local runner = runners.load(id)
    if runner and not room.obstacle(runner, shape) then return 1 end
  end
  return 0
end

local answers = {}
for at, name in ipairs(args.queues) do answers[at] = has_taker(shapes.parse(name)) end
return answers

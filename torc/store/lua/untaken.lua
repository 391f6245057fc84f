#!lua flags=no-writes
-- Each of `groups` is a list of queue names and a list of runners. Returns the names of the queues
-- from which none of their runners could take a job, even once it has room.

local function has_taker(shape, ids)
  for _, id in ipairs(ids) do
    local runner = runners.load(id)
    if runner and not room.obstacle(runner, shape) then return true end
  end
end

local untaken = {}
for _, group in ipairs(args.groups) do
  for _, name in ipairs(group[1]) do
    if not has_taker(shapes.parse(name), group[2]) then untaken[#untaken + 1] = name end
  end
end
return untaken

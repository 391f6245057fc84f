#!lua flags=no-writes
-- Finds the queues from which no runner could take a job, even once it has room. Each of `groups`
-- is a list of queue names and a list of the runners to try. Returns the names of those queues.

local function is_any_eligible(shape, ids)
  for _, id in ipairs(ids) do
    local runner = runners.load(id)
    if runner and not room.obstacle(runner, shape) then return true end
  end
end

local stranded = {}
for _, group in ipairs(args.groups) do
  for _, name in ipairs(group[1]) do
    if not is_any_eligible(shapes.parse(name), group[2]) then stranded[#stranded + 1] = name end
  end
end
return stranded

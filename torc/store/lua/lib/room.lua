-- Works out what fits on a runner. Capacity and use are vectors of CPUs, memory, GPUs and jobs.

-- A job on several nodes takes the whole of each.
function room.need(runner, shape)
  if shape.nodes == 1 then return {shape.cpus, shape.memory, shape.gpus, 1} end
  local total, share = runner.offer.total, shape.nodes / runner.offer.node.nodes
  return {floor(total[1] * share), floor(total[2] * share), floor(total[3] * share), 1}
end

function room.add(vector, need, times)
  for at = 1, 4 do vector[at] = vector[at] + need[at] * times end
  return vector
end

function room.free(runner)
  return room.add({unpack(runner.offer.total)}, runner.state.used, -1)
end

-- How many times `need` goes into `free`.
function room.count(free, need)
  local count = free[4]
  for at = 1, 3 do
    if need[at] > 0 then count = min(count, floor(free[at] / need[at])) end
  end
  return count
end

-- How many of the smallest jobs would still fit.
function room.slots(runner)
  local total, used = runner.offer.total, runner.state.used
  return min(total[1] - used[1], total[2] - used[2], total[4] - used[4])
end

-- Why this runner could not take such a job even if it were idle, or nil.
function room.obstacle(runner, shape)
  local claims_until = runner.state.claims_until
  local is_too_long = claims_until and shape.milliseconds > 0
    and now + shape.milliseconds > claims_until
  return shapes.obstacle(runner.offer.node, shape) or (is_too_long and 'time' or nil)
end

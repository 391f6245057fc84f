-- Works out what fits on a runner. Capacity and use are vectors of CPUs, memory, GPUs and jobs.
-- They count whole devices; the parts of shared ones are in `gpu_groups` (see gpu_shares.lua).

-- A job on several nodes takes the whole of each.
function room.need(runner, shape)
  if shape.share and shape.nodes == 1 and not runner.offer.whole_gpus then
    return {shape.cpus, shape.memory, 0, 1, share = shape.share}
  end
  if shape.nodes == 1 then return {shape.cpus, shape.memory, shape.gpus, 1} end
  local total, share = runner.offer.total, shape.nodes / runner.offer.node.nodes
  return {floor(total[1] * share), floor(total[2] * share), floor(total[3] * share), 1}
end

function room.add(vector, need, times)
  for at = 1, 4 do vector[at] = vector[at] + need[at] * times end
  return vector
end

-- Adds a job to the `used` and `gpu_groups` of a state, or with a `sign` of -1 takes it away.
function room.use(state, need, sign, group)
  room.add(state.used, need, sign)
  if group then
    local groups = state.gpu_groups or {}
    state.used[3] = state.used[3] + gpu_shares.add(groups, group, need.share * sign)
    state.gpu_groups = next(groups) and groups or nil
  end
end

-- What is free in the runner's own state, or in another `state`.
function room.free(runner, state)
  state = state or runner.state
  local free = room.add({unpack(runner.offer.total)}, state.used, -1)
  free.gpu_groups = state.gpu_groups
  return free
end

-- How many times `need` goes into `free`.
function room.count(free, need)
  local count = free[4]
  for at = 1, 3 do
    if need[at] > 0 then count = min(count, floor(free[at] / need[at])) end
  end
  return need.share and min(count, gpu_shares.count(free.gpu_groups, free[3], need.share)) or count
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

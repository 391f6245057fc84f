-- Lets a runner claim short jobs beyond its room, and tells it when to hand them back.
--
-- The runner's `request` has the count that it wants to hold, and the queues whose jobs it has
-- found short, which are all of one size. It gets only the jobs that it would be given next anyway,
-- if one of that size ended. Its state has the number that it holds as `ahead`, and the last queue
-- and the lowest priority that they came from as `ahead_of`.

-- With `max_failures`, a runner would start jobs before the broker had heard of the last failure.
local function may_go_ahead(queue)
  local shape = queue.shape
  return shape.limits == '' and shape.gpus == 0 and shape.nodes == 1
    and not failure_limit.of(queue.workflow)
end

-- The jobs of a queue that are this runner's share, so that the last ones are not held by one.
local function share_of(queue)
  local peers = 0
  for _, class in ipairs(queue_index.eligible_classes(queue)) do peers = peers + class.runners end
  return peers > 1 and floor(call('ZCARD', queue.key) / peers) or math.huge
end

-- A runner that is idle while the queue has jobs cannot take them, for a reason of its own.
local function is_another_idle(runner, queue)
  if queue.head then return false end
  for _, class in ipairs(queue_index.eligible_classes(queue)) do
    local idle = call('ZRANGE', key.idle(class.id), -2, -1)
    local is_other = idle[2] or (idle[1] and idle[1] ~= runner.id)
    if is_other and not exclusions.is_kept_out(queue.workflow, class) then return true end
  end
  return false
end

local function must_hand_back(runner, best)
  local source = runner.state.ahead and runner.state.ahead_of
  local wf = source and workflows.find(source.workflow)
  if not wf then return false end
  if wf.record.halted then return true end
  for _, queue in pairs({best, runner.reserved}) do
    if queues.priority(queue) > source.priority then return true end
  end
  return is_another_idle(runner, queues.load(wf, source.queue))
end

local function note_source(state, queue, priority)
  local lowest = state.ahead and state.ahead_of and min(state.ahead_of.priority, priority)
  state.ahead_of = {workflow = queue.workflow.id, queue = queue.name, priority = lowest or priority}
end

-- Call it after `claims.take`. Returns whether the runner is to hand back all that it holds.
function ahead.take(runner, answer, request)
  local state, short, is_short = runner.state, request[2], {}
  for _, queue in ipairs(short) do is_short[queue[1] .. ' ' .. queue[2]] = true end
  local name = short[1] and short[1][2] or state.ahead and state.ahead_of and state.ahead_of.queue
  local need = name and room.need(runner, shapes.parse(name))
  if not need or (not state.ahead and room.count(room.free(runner), need) > 0) then return false end

  local wanted = min(request[1] - (state.ahead or 0), claims.room_in(answer))
  local search = choice.search_ahead(runner, need, max(wanted, 1))
  local turn = state.turns
  local queue, count = choice.next(runner, search)
  local hands_back = must_hand_back(runner, queue)
  while queue and wanted > 0 and not hands_back and not runner.reserved
    and is_short[queues.id(queue)] and may_go_ahead(queue) do
    note_source(state, queue, queues.priority(queue))
    local share = share_of(queue)
    count = min(count, wanted, share)
    local taken = count > 0 and claims.take_from(runner, answer, queue, count, true) or 0
    if taken == 0 then break end
    wanted, turn = wanted - taken, state.turns
    if taken == share or wanted == 0 then break end
    queue, count = choice.next(runner, search)
  end
  state.turns = turn -- A workflow that was only looked at keeps its turn.
  return hands_back
end

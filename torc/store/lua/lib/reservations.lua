-- Reserves room on a runner for a large job, so that small ones do not starve it (EASY
-- backfilling). Before a runner starts a job from behind one that does not fit yet, it reserves
-- room for that one, unless another runner has. It then starts only what has a higher priority,
-- ends before the room is needed, or fits beside it. The runner's state stores the reservation as
-- `holding`.

local MOST_SKIPPED = 8
local ROUNDS_BEFORE_AGING, FEWEST_CLAIMS_BEFORE_AGING = 16, 64

function reservations.release(runner)
  local reserved = runner.state.holding
  if reserved then
    call('HDEL', key.reservations(reserved.workflow), reserved.queue)
    runner.state.holding, runner.reserved, runner.changed = nil, nil, true
  end
end

-- The queue that it has reserved room for, if that still has a job which it could take.
function reservations.current(runner)
  local reserved = runner.state.holding
  local wf = reserved and workflows.find(reserved.workflow)
  local is_open = wf and not wf.record.plan and not exclusions.reason(runner, wf)
  local queue = is_open and queues.load(wf, reserved.queue)
  local is_live = queue and queue.head and not room.obstacle(runner, queue.shape)
  return is_live and limits.allowance(queue) > 0 and queue or nil
end

local function acquire(runner, queue)
  local id = queue.workflow.id
  if limits.allowance(queue) < 1 then return false end
  if call('HSETNX', key.reservations(id), queue.name, runner.id) == 0 then return false end
  reservations.release(runner)
  runner.state.holding, runner.reserved = {workflow = id, queue = queue.name}, queue
  return true
end

-- Notes a queue that does not fit yet. False once enough are noted.
function reservations.note_skipped(runner, wf, name)
  local skipped = runner.skipped
  skipped[#skipped + 1] = {wf, name}
  return #skipped < MOST_SKIPPED
end

-- Called before a job of `priority` is started.
function reservations.protect_skipped(runner, priority)
  for _, skipped in ipairs(runner.skipped) do
    local queue = not skipped.was_tried and queues.load(skipped[1], skipped[2])
    local own = queue and queues.priority(queue)
    local reserved = runner.reserved
    if own and own >= priority and (not reserved or own > queues.priority(reserved)) then
      skipped.was_tried = true
      acquire(runner, queue)
    end
  end
end

-- When the reserved job will fit, going by declared runtimes, and what will be left beside it then.
local function forecast(runner)
  local running = attempts.all(runner)
  for _, attempt in ipairs(running) do
    attempt.ends = attempt.started + attempt.shape.milliseconds
  end
  table.sort(running, function(a, b) return a.ends < b.ends end)
  local need, fits_at = room.need(runner, runner.reserved.shape), now
  local state = {used = {unpack(runner.state.used)}, gpu_groups = {}}
  for group, used in pairs(runner.state.gpu_groups or {}) do state.gpu_groups[group] = used end
  for _, attempt in ipairs(running) do
    if room.count(room.free(runner, state), need) > 0 then break end
    room.use(state, room.need(runner, attempt.shape), -1, attempt.gpu_group)
    fits_at = attempt.ends
  end
  room.use(state, need, 1, need.share and gpu_shares.choose(state.gpu_groups, need.share))
  local spare = room.free(runner, state)
  -- A job that starts now might join the very group whose device is awaited.
  if runner.reserved.shape.gpus > 0 then spare.gpu_groups = nil end
  return {queue = runner.reserved, fits_at = fits_at, spare = spare}
end

-- How many jobs of a queue may start without delaying the reserved one.
function reservations.allowance(runner, queue)
  local reserved, shape = runner.reserved, queue.shape
  if not reserved or reserved == queue or queues.priority(queue) > queues.priority(reserved) then
    return math.huge
  end
  if not runner.forecast or runner.forecast.queue ~= reserved then
    runner.forecast = forecast(runner)
  end
  if shape.milliseconds > 0 and now + shape.milliseconds <= runner.forecast.fits_at then
    return math.huge
  end
  return room.count(runner.forecast.spare, room.need(runner, shape))
end

-- Small jobs with longer paths behind them always sort first, and so are never seen to pass a
-- large one of their priority. Every so many claims, room is reserved for the largest such job.
local function age(runner, claimed_from, priority)
  local wf, largest = claimed_from.workflow, claimed_from.shape
  local entries = call('ZRANGE', key.queue_index(wf.id, runner.offer.class), 0, 63, 'WITHSCORES')
  local chosen
  for at = 1, #entries, 2 do
    local shape = shapes.parse(entries[at])
    local more_cpus = shape.nodes * shape.cpus - largest.nodes * largest.cpus
    local is_larger = more_cpus > 0 or (more_cpus == 0 and shape.memory > largest.memory)
    local is_wanted = not (room.obstacle(runner, shape) or shapes.is_foreign(runner.offer, shape))
    if is_larger and is_wanted and queue_index.priority(entries[at + 1]) == priority then
      chosen, largest = entries[at], shape
    end
  end
  if chosen then acquire(runner, queues.load(wf, chosen)) end
end

function reservations.note_claim(runner, queue, priority)
  local state = runner.state
  runner.forecast = nil
  if runner.reserved == queue then reservations.release(runner) end
  local period = max(FEWEST_CLAIMS_BEFORE_AGING, ROUNDS_BEFORE_AGING * state.used[4])
  if not runner.reserved and state.claimed >= (state.aged_at or 0) + period then
    state.aged_at = state.claimed
    age(runner, queue, priority)
  end
end

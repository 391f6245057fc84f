-- Keeps large jobs from starving. Before a runner starts a job from behind one that does not fit
-- yet, it holds room for that one, unless another runner does. While it holds, it starts only what
-- has a higher priority, ends before the room is needed, or fits beside it (EASY backfilling).

local MOST_PASSED = 8
local TURNS_BEFORE_AGING, FEWEST_CLAIMS_BEFORE_AGING = 16, 64

function holds.release(runner)
  local held = runner.state.holding
  if held then
    call('HDEL', key.holds(held.workflow), held.queue)
    runner.state.holding, runner.held, runner.changed = nil, nil, true
  end
end

-- The queue that it holds room for, if that still has a job which it could take.
function holds.current(runner)
  local held = runner.state.holding
  local wf = held and workflows.find(held.workflow)
  local queue = wf and not wf.record.plan and queues.load(wf, held.queue)
  local is_live = queue and queue.head and not room.obstacle(runner, queue.shape)
  return is_live and limits.allowance(queue) > 0 and queue or nil
end

local function acquire(runner, queue)
  local id = queue.workflow.id
  if limits.allowance(queue) < 1 or call('HSETNX', key.holds(id), queue.name, runner.id) == 0 then
    return false
  end
  holds.release(runner)
  runner.state.holding, runner.held = {workflow = id, queue = queue.name}, queue
  return true
end

-- Notes a queue that does not fit yet. False once enough are noted.
function holds.pass(runner, wf, name)
  local passed = runner.passed
  passed[#passed + 1] = {wf, name}
  return #passed < MOST_PASSED
end

-- Called before a job of `priority` is started.
function holds.protect_passed(runner, priority)
  for _, passed in ipairs(runner.passed) do
    local queue = not passed.was_tried and queues.load(passed[1], passed[2])
    local own = queue and queues.priority(queue)
    if own and own >= priority and (not runner.held or own > queues.priority(runner.held)) then
      passed.was_tried = true
      acquire(runner, queue)
    end
  end
end

-- When the held job will fit, going by declared runtimes, and what will be left beside it then.
local function forecast(runner)
  local running = attempts.all(runner)
  for _, attempt in ipairs(running) do
    attempt.ends = attempt.started + attempt.shape.milliseconds
  end
  table.sort(running, function(a, b) return a.ends < b.ends end)
  local free, need, fits_at = room.free(runner), room.need(runner, runner.held.shape), now
  for _, attempt in ipairs(running) do
    if room.count(free, need) > 0 then break end
    room.add(free, room.need(runner, attempt.shape), 1)
    fits_at = attempt.ends
  end
  return {queue = runner.held, fits_at = fits_at, spare = room.add(free, need, -1)}
end

-- How many jobs of a queue may start without delaying the held one.
function holds.allowance(runner, queue)
  local held, shape = runner.held, queue.shape
  if not held or held == queue or queues.priority(queue) > queues.priority(held) then
    return math.huge
  end
  if not runner.forecast or runner.forecast.queue ~= held then
    runner.forecast = forecast(runner)
  end
  if shape.milliseconds > 0 and now + shape.milliseconds <= runner.forecast.fits_at then
    return math.huge
  end
  return room.count(runner.forecast.spare, room.need(runner, shape))
end

-- Small jobs with longer paths behind them always sort first, and so are never seen to pass a
-- large one of their priority. Every so many claims, the largest such job gets its turn.
local function age(runner, served, priority)
  local wf, largest = served.workflow, served.shape
  local entries = call('ZRANGE', key.menu(wf.id, runner.terms.class), 0, 63, 'WITHSCORES')
  local chosen
  for at = 1, #entries, 2 do
    local shape = shapes.parse(entries[at])
    local more_cpus = shape.nodes * shape.cpus - largest.nodes * largest.cpus
    local is_larger = more_cpus > 0 or (more_cpus == 0 and shape.memory > largest.memory)
    local is_wanted = not (room.obstacle(runner, shape) or shapes.is_foreign(runner.terms, shape))
    if is_larger and is_wanted and menus.priority(entries[at + 1]) == priority then
      chosen, largest = entries[at], shape
    end
  end
  if chosen then acquire(runner, queues.load(wf, chosen)) end
end

function holds.served(runner, queue, priority)
  local state = runner.state
  runner.forecast = nil
  if runner.held == queue then holds.release(runner) end
  local period = max(FEWEST_CLAIMS_BEFORE_AGING, TURNS_BEFORE_AGING * state.used[4])
  if not runner.held and state.claimed >= (state.aged_at or 0) + period then
    state.aged_at = state.claimed
    age(runner, queue, priority)
  end
end

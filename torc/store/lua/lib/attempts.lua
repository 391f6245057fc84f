-- Begins, stops and settles attempts. An attempt is one execution of a job by one runner, and keeps
-- the job, its room and its licences from the claim until its end is known.

local MOST_LOSSES, MOST_OVERRUNS = 5, 2
local FINAL = {
  completed = COMPLETED, failed = FAILED, terminated = TERMINATED, pending_failed = PENDING_FAILED,
}
local NOW = tostring(now)

function attempts.parse(token, text)
  local workflow, index, run, number, started, group, queue =
    text:match('^(%d+) (%d+) (%d+) (%d+) (%d+) ?(%d*) (.*)')
  return {
    token = token, workflow = workflow, index = index, run = run, number = number,
    started = started, shape = shapes.parse(queue), gpu_group = group ~= '' and group or nil,
  }
end

-- For each token its attempt, or false.
function attempts.load(runner, tokens)
  if not tokens[1] then return {} end
  writes.flush_key(key.attempts(runner.id))
  local found = call('HMGET', key.attempts(runner.id), unpack(tokens))
  for at, token in ipairs(tokens) do found[at] = found[at] and attempts.parse(token, found[at]) end
  return found
end

function attempts.all(runner)
  writes.flush_key(key.attempts(runner.id))
  local texts = call('HVALS', key.attempts(runner.id))
  for at, text in ipairs(texts) do texts[at] = attempts.parse(nil, text) end
  return texts
end

local function use(runner, shape, sign, group)
  room.use(runner.state, room.need(runner, shape), sign, group)
  if shape.limits ~= '' then limits.use(shape, sign) end
  runner.changed = true
end

-- `run` and `number` are text. A job that shares a GPU joins `group`, or else the one that fits
-- best, which is returned.
function attempts.begin(runner, job, token, run, number, group)
  local id, index, queue = job.workflow.id, tostring(job.index), job.profile.queue
  local shape = shapes.parse(queue)
  local share = shape.share and room.need(runner, shape).share
  group = share and (group or gpu_shares.choose(runner.state.gpu_groups, share))
  local text = id .. ' ' .. index .. ' ' .. run .. ' ' .. number .. ' ' .. NOW .. ' '
    .. (group and group .. ' ' .. queue or queue)
  writes.later('HSET', key.attempts(runner.id), token, text)
  writes.later('HSET', key.owners(id), index, runner.id .. ' ' .. NOW .. ' ' .. token)
  use(runner, shape, 1, group)
  jobs.move(job, RUNNING)
  return group
end

-- The runner's id, the start time and the token.
function attempts.owner(text)
  return text:match('^(%d+) (%d+) (.*)')
end

-- Asks a job's runner to end it. The job then gets the state `next_state`, whatever it reports.
function attempts.stop(wf, index, next_state)
  local id, _, token = attempts.owner(call('HGET', key.owners(wf.id), index))
  local runner = runners.load(id)
  local stops = runner.state.stops or {}
  if stops[token] ~= DELETED then stops[token] = next_state end
  if not runner.changed then runners.wake(id) end
  runner.state.stops, runner.changed = stops, true
end

local function pop_stop_request(runner, token)
  local stops = runner.state.stops
  local next_state = stops and stops[token]
  if next_state then
    stops[token] = nil
    runner.state.stops = next(stops) and stops or nil
  end
  return next_state
end

local function record_result(runner, wf, attempt, outcome, seconds, measures)
  local name = key.results(wf.id)
  local line = '[' .. attempt.run .. ',' .. attempt.number .. ',"' .. outcome .. '",' .. runner.id
    .. ',' .. attempt.started .. ',' .. max(now - attempt.started, 0) .. ',' .. measures
    .. ',"' .. attempt.shape.name .. '"]'
  if attempt.run ~= '1' or attempt.number ~= '1' then
    writes.flush_key(name)
    local earlier = call('HGET', name, attempt.index)
    line = earlier and earlier .. '\n' .. line or line
  end
  writes.later('HSET', name, attempt.index, line)
  wf.record.exec_seconds = wf.record.exec_seconds + seconds
end

-- Losses and overruns spend none of the user's retries, but they do not go on for ever either.
local function try_again(job, outcome, delay_seconds)
  local wf = job.workflow
  if outcome ~= 'unstarted' then
    local tried = tries.load(wf, job.index)
    if outcome == 'retry' then tried.retries = tried.retries + 1 end
    if outcome == 'lost' then tried.losses = tried.losses + 1 end
    if outcome == 'overran' then tried.overruns = tried.overruns + 1 end
    if tried.losses >= MOST_LOSSES then return jobs.move(job, FAILED) end
    if tried.overruns >= MOST_OVERRUNS then return jobs.move(job, TERMINATED) end
    tried.attempt = tried.attempt + 1
    tries.save(wf, job.index, tried)
  end
  if wf.record.canceled then return jobs.move(job, CANCELED) end
  if delay_seconds > 0 then return jobs.delay(job, math.ceil(delay_seconds * 1000)) end
  jobs.move(job, READY)
end

local function finish_stopping(job, next_state)
  local wf = job.workflow
  jobs.finish_forcing(job, next_state)
  if next_state == UNINITIALIZED and wf.record.started then
    jobs.admit(job)
    if job.state == BLOCKED then gates.arm(wf, job.barrier) end
  end
end

-- `measures` is the JSON of `Measures` in attempts.py.
local function as_forgotten(measures)
  local fields = cjson.decode(measures)
  fields[1], fields[8] = -128, 'changes_forgotten'
  return cjson.encode(fields)
end

-- Returns the job's workflow, unless that was deleted.
function attempts.settle(runner, attempt, outcome, seconds, delay_seconds, measures, changes)
  writes.later('HDEL', key.attempts(runner.id), attempt.token)
  use(runner, attempt.shape, -1, attempt.gpu_group)
  local next_state = pop_stop_request(runner, attempt.token)
  local wf = workflows.load(attempt.workflow)
  if wf then writes.later('HDEL', key.owners(wf.id), attempt.index) end
  if not (wf and wf.record.stage == 'open') then return end
  if changes and change_counts.is_short(wf, attempt.token, changes) then
    outcome, delay_seconds, measures = 'lost', 0, as_forgotten(measures)
  end

  local job = jobs.load(wf, tonumber(attempt.index), next_state and STOPPING or RUNNING)
  if outcome ~= 'unstarted' then
    record_result(runner, wf, attempt, next_state and 'stopped' or outcome, seconds, measures)
  end
  if next_state then
    finish_stopping(job, next_state)
  elseif FINAL[outcome] then
    jobs.move(job, FINAL[outcome])
  else
    try_again(job, outcome, delay_seconds)
  end
  return wf
end

-- Each report is {token, outcome, seconds, retry delay, measures, changes}.
-- Returns the stale tokens.
function attempts.settle_reports(runner, reports)
  local tokens, stale, affected = {}, {}, {}
  for at, report in ipairs(reports) do tokens[at] = report[1] end
  for at, attempt in ipairs(attempts.load(runner, tokens)) do
    if attempt then
      affected[attempts.settle(runner, attempt, unpack(reports[at], 2)) or false] = true
    else
      stale[#stale + 1] = tokens[at]
    end
  end
  budget = budget - 2 * #reports
  for wf in pairs(affected) do
    if wf then gates.resolve(wf) end
  end
  return stale
end

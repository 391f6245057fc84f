-- Begins, stops and settles attempts. An attempt is one execution of a job by one runner, and keeps
-- the job, its room and its licences from the claim until its end is known. One that was claimed
-- ahead takes no room until its runner says that it has started.

local MOST_LOSSES, MOST_OVERRUNS = 5, 2
local FINAL = {
  completed = COMPLETED, failed = FAILED, terminated = TERMINATED, pending_failed = PENDING_FAILED,
}
local NOW = tostring(now)

function attempts.parse(token, text)
  local workflow, index, run, number, started, mark, group, queue =
    text:match('^(%d+) (%d+) (%d+) (%d+) (%d+)(%+?) ?(%d*) (.*)')
  return {
    token = token, workflow = workflow, index = index, run = run, number = number,
    started = started, is_ahead = mark == '+', shape = shapes.parse(queue),
    gpu_group = group ~= '' and group or nil,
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

-- Gives up the room and the licences of an attempt.
function attempts.free(runner, attempt)
  use(runner, attempt.shape, -1, attempt.gpu_group)
end

local function count_ahead(runner, change)
  local count = (runner.state.ahead or 0) + change
  runner.state.ahead, runner.changed = count > 0 and count or nil, true
end

-- `rest` is what follows the start time in the attempt's text.
local function save(runner, token, id, index, run, number, started, rest)
  local text = id .. ' ' .. index .. ' ' .. run .. ' ' .. number .. ' ' .. started .. rest
  writes.later('HSET', key.attempts(runner.id), token, text)
  if workflows.find(id) then
    writes.later('HSET', key.owners(id), index, runner.id .. ' ' .. started .. ' ' .. token)
  end
end

-- `run` and `number` are text. A job that shares a GPU joins `group`, or else the one that fits
-- best, which is returned.
function attempts.begin(runner, job, token, run, number, group)
  local queue = job.profile.queue
  local shape = shapes.parse(queue)
  local share = shape.share and room.need(runner, shape).share
  group = share and (group or gpu_shares.choose(runner.state.gpu_groups, share))
  local rest = group and ' ' .. group .. ' ' .. queue or ' ' .. queue
  save(runner, token, job.workflow.id, tostring(job.index), run, number, NOW, rest)
  use(runner, shape, 1, group)
  jobs.move(job, RUNNING)
  return group
end

function attempts.begin_ahead(runner, job, token, run, number)
  local rest = '+ ' .. job.profile.queue
  save(runner, token, job.workflow.id, tostring(job.index), run, number, NOW, rest)
  count_ahead(runner, 1)
  jobs.move(job, AHEAD)
end

-- Converts a time on the calling runner's clock, by how long before the call it was.
local function broker_time(moment, earliest, default)
  if not (args.sent_at and moment and moment > 0) then return default end
  return min(max(now - args.sent_at + moment, earliest), now)
end

local function is_stopping(runner, attempt)
  return runner.state.stops and runner.state.stops[attempt.token]
end

-- Notes that an attempt which was claimed ahead has started, at `moment` if that is known.
function attempts.start(runner, attempt, moment)
  attempt.is_ahead, attempt.started = false, broker_time(moment, attempt.started, attempt.started)
  save(runner, attempt.token, attempt.workflow, attempt.index, attempt.run, attempt.number,
    attempt.started, ' ' .. attempt.shape.name)
  count_ahead(runner, -1)
  use(runner, attempt.shape, 1)
  runner.state.claimed = runner.state.claimed + 1
  local wf = workflows.find(attempt.workflow)
  if wf and not is_stopping(runner, attempt) then
    jobs.move(jobs.load(wf, tonumber(attempt.index), AHEAD), RUNNING)
  end
end

-- Each start is {token, moment}. Any that is known already is ignored.
function attempts.start_all(runner, starts)
  local tokens = {}
  for at, start in ipairs(starts) do tokens[at] = start[1] end
  for at, attempt in ipairs(attempts.load(runner, tokens)) do
    if attempt and attempt.is_ahead then attempts.start(runner, attempt, starts[at][2]) end
  end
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
  if runner.state.kept_until then -- It has ended, and nobody would report the attempt.
    runner.state.cursor = '0'
    namespace.schedule('r' .. id, now)
  end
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
  local milliseconds = max((attempt.ended or now) - attempt.started, 0)
  local line = '[' .. attempt.run .. ',' .. attempt.number .. ',"' .. outcome .. '",' .. runner.id
    .. ',' .. attempt.started .. ',' .. milliseconds .. ',' .. measures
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

-- Returns the job's workflow, unless that was deleted. The outcome 'unheard' is for a job that was
-- claimed ahead and may have started. It costs the job only the attempt's number, which names logs.
function attempts.settle(runner, attempt, outcome, seconds, delay_seconds, measures, changes)
  writes.later('HDEL', key.attempts(runner.id), attempt.token)
  if attempt.is_ahead then
    count_ahead(runner, -1)
  elseif not transfers.has_ended(runner, attempt.token) then
    attempts.free(runner, attempt)
  end
  transfers.forget(runner, attempt.token)
  runner.changed = true
  local next_state = pop_stop_request(runner, attempt.token)
  local wf = workflows.load(attempt.workflow)
  if wf then writes.later('HDEL', key.owners(wf.id), attempt.index) end
  if not (wf and wf.record.stage == 'open') then return end
  if changes and change_counts.is_short(wf, attempt.token, changes) then
    outcome, delay_seconds, measures = 'lost', 0, as_forgotten(measures)
  end

  local state = next_state and STOPPING or attempt.is_ahead and AHEAD or RUNNING
  local job = jobs.load(wf, tonumber(attempt.index), state)
  if outcome ~= 'unstarted' and outcome ~= 'unheard' then
    record_result(runner, wf, attempt, next_state and 'stopped' or outcome, seconds, measures)
  end
  if next_state then
    finish_stopping(job, next_state)
  elseif FINAL[outcome] then
    if wf.record.has_cutoffs and outcome == 'completed' then
      cutoffs.note_completed(wf, job.index, measures)
    end
    jobs.move(job, FINAL[outcome])
  else
    try_again(job, outcome, delay_seconds)
  end
  return wf
end

-- Sets the times of a reported attempt. If it began and ended between two calls, logs its start.
local function note_times(runner, attempt, report)
  if attempt.is_ahead and report[2] ~= 'unstarted' then
    attempt.started = broker_time(report[7], attempt.started, attempt.started)
    runner.state.claimed = runner.state.claimed + 1
    local wf = workflows.find(attempt.workflow)
    if wf and not is_stopping(runner, attempt) then
      states.write(wf, tonumber(attempt.index), RUNNING)
    end
  end
  attempt.ended = broker_time(report[8], attempt.started, now)
end

-- Each report is {token, outcome, seconds, retry delay, measures, changes, start, end}.
-- Returns the stale tokens.
function attempts.settle_reports(runner, reports)
  local tokens, stale, affected = {}, {}, {}
  for at, report in ipairs(reports) do tokens[at] = report[1] end
  local found = attempts.load(runner, tokens)
  for at, attempt in ipairs(found) do
    if attempt then note_times(runner, attempt, reports[at]) end
  end
  for at, attempt in ipairs(found) do
    if attempt then
      affected[attempts.settle(runner, attempt, unpack(reports[at], 2, 6)) or false] = true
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

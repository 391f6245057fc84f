-- Loads, saves, wakes and retires runners. A runner has a fixed `offer` (stored as `terms`), and a
-- `state` that is saved at the end of the script if it `changed`.

local MOST_WOKEN = 1000
local PAST_DAEMONS = 1000
local MOST_LOST_JOBS, LOSS_LISTED_MILLISECONDS = 20, 3600000
local loaded = {}

function runners.load(id)
  id = tostring(id)
  if loaded[id] == nil then
    local fields = call('HMGET', key.runner(id), 'terms', 'state')
    loaded[id] = fields[1]
      and {id = id, offer = cjson.decode(fields[1]), state = cjson.decode(fields[2])}
    budget = budget - 4
  end
  return loaded[id]
end

-- The runner that is calling, unless the broker has forgotten it.
function runners.caller()
  local runner = runners.load(args.runner)
  return runner and runner.state.secret == args.secret and runner
end

-- The same, unless it must first reassert its attempts.
function runners.trusted_caller()
  local runner = runners.caller()
  return runner and runner.state.epoch == namespace.restarted_at() and runner
end

function runners.create(id)
  id = tostring(id)
  call('HSET', key.runner(id), 'terms', args.script_offer, 'offer', args.offer)
  local state = {
    secret = args.secret, used = {0, 0, 0, 0}, started_at = now, sequence = 0, claimed = 0,
    format = FORMAT_VERSION,
  }
  loaded[id] = {id = id, offer = cjson.decode(args.script_offer), state = state}
  return loaded[id]
end

function runners.forget(id)
  call('UNLINK', key.runner(id))
  call('ZREM', key.lost(), id)
  loaded[id] = false
end

function runners.save()
  for id, runner in pairs(loaded) do
    if runner and runner.changed then
      call('HSET', key.runner(id), 'state', cjson.encode(runner.state))
    end
  end
end

function runners.wake(id)
  return call('PUBLISH', key.runner_channel(id), '')
end

-- The emptiest first. One that is not listening does not count.
function runners.wake_idle(class, count)
  count = min(count, MOST_WOKEN)
  while count > 0 do
    local idle = call('ZPOPMAX', key.idle(class), count)
    if not idle[1] then return end
    for at = 1, #idle, 2 do count = count - min(runners.wake(idle[at]), 1) end
  end
end

function runners.set_idle(runner, slots)
  if slots > 0 then
    call('ZADD', key.idle(runner.offer.class), slots, runner.id)
  elseif runner.state.idle then
    call('ZREM', key.idle(runner.offer.class), runner.id)
  end
  runner.state.idle = slots > 0 or nil
end

function runners.stop_tokens(runner)
  local tokens = {}
  for token in pairs(runner.state.stops or {}) do tokens[#tokens + 1] = token end
  return tokens
end

function runners.renew(runner)
  local state, lease = runner.state, runner.offer.lease
  state.seen_at, state.overdue, runner.changed = now, nil, true
  if lease and state.status == 'active' then namespace.schedule('r' .. runner.id, now + lease) end
end

function runners.log(runner, kind)
  local wf = workflows.find(runner.offer.scope)
  if wf then workflows.log(wf, kind, '{"compute_node_id":' .. runner.id .. '}') end
end

function runners.activate(runner, class_node)
  local state = runner.state
  state.status, state.ended_at, state.cursor = 'active', nil, nil
  state.lost_jobs, state.lost_count = nil, nil
  call('ZREM', key.lost(), runner.id)
  call('SADD', key.active(), runner.id)
  call('LREM', key.past_daemons(), 0, runner.id)
  if workflows.find(runner.offer.scope) then
    call('SADD', key.runners(runner.offer.scope), runner.id)
  end
  queue_index.add_runner(runner.offer, class_node)
  runners.log(runner, 'runner_joined')
end

local function remember_daemon(runner)
  if call('RPUSH', key.past_daemons(), runner.id) > PAST_DAEMONS then
    local oldest = call('LPOP', key.past_daemons())
    if call('EXISTS', key.attempts(oldest)) == 0 then runners.forget(oldest) end
  end
end

-- Counts a job that an ended runner had, and remembers the first few.
function runners.note_lost_job(runner, attempt)
  local state = runner.state
  state.lost_jobs, state.lost_count = state.lost_jobs or {}, (state.lost_count or 0) + 1
  if state.lost_count <= MOST_LOST_JOBS then
    table.insert(state.lost_jobs, {tonumber(attempt.workflow), tonumber(attempt.index)})
  end
end

-- Lists a runner that ended without leaving: for an hour, or for as long as it holds jobs.
function runners.list_as_lost(runner)
  local holds_jobs = call('EXISTS', key.attempts(runner.id)) == 1
  call('ZADD', key.lost(), holds_jobs and '+inf' or runner.state.ended_at, runner.id)
  call('ZREMRANGEBYSCORE', key.lost(), '-inf', now - LOSS_LISTED_MILLISECONDS)
end

-- Ends its claims. Maintenance then takes back its attempts.
function runners.retire(runner, status)
  local state = runner.state
  if state.status == 'active' then
    call('SREM', key.active(), runner.id)
    call('SREM', key.unheard(), runner.id)
    runners.set_idle(runner, 0)
    reservations.release(runner)
    queue_index.remove_runner(runner.offer)
    if runner.offer.scope == '0' then remember_daemon(runner) end
    state.ended_at = now
  end
  state.status, state.cursor, runner.changed = status, '0', true
  state.epoch, state.joined_in = nil, nil
  runners.log(runner, 'runner_' .. status)
  namespace.schedule('r' .. runner.id, now)
  runners.wake(runner.id)
end

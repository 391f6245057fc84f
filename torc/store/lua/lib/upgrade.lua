-- Raises the namespace's format at the first write, once no runner of an older version is alive.
-- Such a runner sends its own scripts, which would ignore what newer workflows ask for.

local MOST_NAMED = 10
local NEWEST_RUNNERS = 2000

-- Ending work and following allocations stay possible, since that is how old runners are removed.
-- So does what their jobs write, short of adding or editing jobs.
local keeps_format = {}

function keeps_format.plan() return args.plan == 'cancel' or args.plan == 'delete' end

function keeps_format.force() return args.state == CANCELED end

function keeps_format.write() return args.attempt end

function keeps_format.change()
  if args.edits[1] or args.columns[1] then return false end
  return args.attempt or (#args.swaps == 1 and args.swaps[1].name == 'allocations')
end

local function old_runner(id)
  local runner = runners.load(id)
  return runner and (runner.state.format or 1) < FORMAT_VERSION and runner
end

local function is_alive(runner)
  local lease = runner.offer.lease
  return not lease or now < max(runner.state.seen_at, namespace.restarted_at()) + lease
end

local function name_all(ids)
  table.sort(ids)
  local names = {}
  for at = 1, min(#ids, MOST_NAMED) do
    local offer = cjson.decode(call('HGET', key.runner(ids[at]), 'offer'))
    names[at] = ids[at] .. ' on ' .. (offer.hostname or 'an unknown host')
  end
  local more = #ids > MOST_NAMED and ' and ' .. (#ids - MOST_NAMED) .. ' more' or ''
  return table.concat(names, ', ') .. more
end

-- An old runner checks the format only when it connects. One that was frozen past its lease may
-- wake with its connection open, and must then claim nothing.
local function drain_if_it_may_return(id)
  local runner = old_runner(id)
  local state = runner and runner.state
  if state and (state.status == 'active' or state.status == 'lost') then
    state.draining, runner.changed = true, true
  end
end

-- Called before the script `name` writes. Returns the refusal old_runners, or nil to go on.
function upgrade.before(name)
  local stored = tonumber(call('HGET', key.meta(), 'format') or FORMAT_VERSION)
  if stored >= FORMAT_VERSION or (keeps_format[name] and keeps_format[name]()) then return end

  local spendable, active, alive = budget, call('SMEMBERS', key.active()), {}
  for _, id in ipairs(active) do
    local runner = old_runner(id)
    if runner and is_alive(runner) then alive[#alive + 1] = tonumber(id) end
  end
  if alive[1] then return refuse('old_runners', name_all(alive)) end

  for _, id in ipairs(active) do drain_if_it_may_return(id) end
  for _, id in ipairs(call('LRANGE', key.past_daemons(), 0, -1)) do drain_if_it_may_return(id) end
  local last = tonumber(call('HGET', key.meta(), 'last:runners') or 0)
  for id = max(last - NEWEST_RUNNERS, 0) + 1, last do drain_if_it_may_return(id) end
  runners.save()
  call('HSET', key.meta(), 'format', FORMAT_VERSION)
  budget = spendable
end

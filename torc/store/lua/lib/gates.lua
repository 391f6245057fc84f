-- Releases blocked jobs when the jobs that they depend on have ended.
--
-- Jobs with the same dependencies share a barrier, which is stored as one or more gates. A gate
-- waits for some jobs, releases others, and then hands over to the next gate of its barrier. It
-- keeps no count: it watches its last unfinished job, and looks again when that one ends. So a
-- reset only has to forget the watches, and nothing from before can release a job.
--
-- An item of work is a job that ended, as its index, or a gate to look at, as 'g' and its row ('G'
-- if an earlier gate of the barrier saw a job that did not succeed).

local WATCHERS_PER_STEP = 100
local LAST_AWAITED = '^.*()' .. ANY_AWAITED
local UNSUCCESSFUL = '[' .. FAILED .. CANCELED .. TERMINATED .. ']'

local function push(wf, item)
  -- Until a plan has come to arming, it may still reset a job that now looks finished.
  local plan = wf.record.plan
  if not plan or plan == 'arm' then
    wf.due[#wf.due + 1] = item
    wf.changed = true
  end
end

gates.notify = push

function gates.arm(wf, barrier)
  push(wf, 'g' .. barrier)
end

-- Arms the barriers that begin among these rows, which must share a page.
function gates.arm_rows(wf, first, last)
  local rows = columns.slice(wf, 'gates', first, last)
  for at = #rows, 1, -1 do
    local barrier = rows[at]:match('^%d+')
    if tonumber(barrier) == first + at - 1 then gates.arm(wf, barrier) end
  end
end

function gates.forget(wf)
  call('UNLINK', key.watching(wf.id), key.due(wf.id))
end

local function wake_watchers(wf, index)
  local name = key.watching(wf.id)
  writes.flush_key(name)
  local watchers = call('ZRANGEBYSCORE', name, index, index, 'LIMIT', 0, WATCHERS_PER_STEP)
  if #watchers == WATCHERS_PER_STEP then push(wf, index) end
  for _, gate in ipairs(watchers) do
    writes.later('ZREM', name, gate)
    push(wf, gate)
  end
  budget = budget - 1
end

-- The last job that is still to end, or else whether any did not succeed.
local function inspect(wf, waits)
  local bounds, is_broken = {}, false
  for first, last in columns.ranges(waits) do bounds[#bounds + 1] = {first, last} end
  for at = #bounds, 1, -1 do
    local first, last = bounds[at][1], bounds[at][2]
    local codes = states.read(wf, first, last)
    budget = budget - 1 - (last - first) / 100
    local position = codes:match(LAST_AWAITED)
    if position then return first + position - 1 end
    is_broken = is_broken or codes:find(UNSUCCESSFUL) ~= nil
  end
  return nil, is_broken
end

local function release(job, gate)
  if job.barrier ~= gate.barrier then return end
  if gate.is_broken and job.profile.cancels then return jobs.move(job, CANCELED) end
  jobs.move(job, job.workflow.record.has_cutoffs and cutoffs.spares(job) and COMPLETED or READY)
end

local function look_at(wf, item)
  local row = tonumber(item:sub(2))
  local barrier, waits, releases, more =
    columns.get(wf, 'gates', row):match('^(%d+)|(.*)|(.*)|(%d)')
  budget = budget - 2
  local awaited, is_broken = inspect(wf, waits)
  if awaited then return writes.later('ZADD', key.watching(wf.id), awaited, item) end
  local gate = {barrier = barrier, is_broken = is_broken or item:sub(1, 1) == 'G'}
  if more == '1' then push(wf, (gate.is_broken and 'G' or 'g') .. (row + 1)) end
  for first, last in columns.ranges(releases) do
    jobs.each(wf, first, last, BLOCKED, release, gate)
  end
end

function gates.resolve(wf)
  local due = wf.due
  while due[1] and budget > 0 do
    local item = table.remove(due)
    if tonumber(item) then wake_watchers(wf, item) else look_at(wf, item) end
  end
end

-- What the budget did not cover goes on the durable list.
function gates.put_off(wf)
  if not wf.due[1] then return end
  for _, item in ipairs(wf.due) do writes.later('RPUSH', key.due(wf.id), item) end
  wf.due = {}
  namespace.schedule('w' .. wf.id, now)
end

-- Works on that list. True when nothing is left.
function gates.resume(wf)
  while budget > 0 and not wf.due[1] do
    local items = call('RPOP', key.due(wf.id), WATCHERS_PER_STEP)
    if not items then return true end
    for at = #items, 1, -1 do push(wf, items[at]) end
    gates.resolve(wf)
  end
  return false
end

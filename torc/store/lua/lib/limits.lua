-- Counts the use of limits, the resources such as licences that all runners share. A queue that has
-- to wait for one becomes its `next`, and other queues of no higher priority then leave that much
-- free, so that none starves.

local NEXT_MILLISECONDS = 5000 -- Unless its runner asks again.
local MOST_WAITERS = 32
local loaded = {}

function limits.load(name)
  if not loaded[name] then
    local text = call('HGET', key.limits(), name)
    loaded[name] = text and cjson.decode(text) or {total = 0, used = 0, is_unknown = true}
  end
  return loaded[name]
end

local function needs(shape)
  local next_pair = shape.limits:gmatch('([^,=]+)=(%d+)')
  return function()
    local name, amount = next_pair()
    if name then return limits.load(name), tonumber(amount) end
  end
end

local function rival(limit, queue)
  local next = limit.next
  local is_live = next and next.expires_at > now and next.queue ~= queues.id(queue)
  return is_live and next.priority >= queues.priority(queue) and next
end

-- How many jobs of a queue the limits allow now.
function limits.allowance(queue)
  local count = math.huge
  for limit, amount in needs(queue.shape) do
    local ahead = rival(limit, queue)
    count = min(count, floor((limit.total - limit.used - (ahead and ahead.amount or 0)) / amount))
  end
  return count
end

local function add_waiter(limit, id)
  limit.waiters = limit.waiters or {}
  for _, waiter in ipairs(limit.waiters) do
    if waiter == id then return end
  end
  if #limit.waiters < MOST_WAITERS then table.insert(limit.waiters, id) end
end

function limits.wait(runner, queue)
  -- All of its limits or none, or two queues could each keep what the other needs.
  local is_next = true
  for limit, amount in needs(queue.shape) do
    is_next = is_next and amount <= limit.total and not rival(limit, queue)
  end
  for limit, amount in needs(queue.shape) do
    limit.changed = not limit.is_unknown
    add_waiter(limit, runner.id)
    if is_next then
      runner.asks_again_in = NEXT_MILLISECONDS / 2
      limit.next = {
        queue = queues.id(queue), priority = queues.priority(queue), amount = amount,
        runner = runner.id, expires_at = now + NEXT_MILLISECONDS,
      }
    end
  end
end

-- A job takes its share with a `sign` of 1, and gives it back with -1.
function limits.use(shape, sign)
  for limit, amount in needs(shape) do
    limit.used, limit.changed = limit.used + amount * sign, true
    limit.has_grown = limit.has_grown or sign < 0
  end
end

function limits.note_claim(queue)
  for limit in needs(queue.shape) do
    if limit.next and limit.next.queue == queues.id(queue) then limit.next = nil end
  end
end

local function wake(limit)
  local free = limit.total - limit.used
  if free > 0 and limit.next then runners.wake(limit.next.runner) end
  for _ = 1, min(free, #(limit.waiters or {})) do runners.wake(table.remove(limit.waiters, 1)) end
end

function limits.save()
  for name, limit in pairs(loaded) do
    if limit.changed then
      if limit.has_grown then wake(limit) end
      local waiters = limit.waiters and limit.waiters[1] and limit.waiters or nil
      local stored = {total = limit.total, used = limit.used, next = limit.next, waiters = waiters}
      call('HSET', key.limits(), name, cjson.encode(stored))
    end
  end
end

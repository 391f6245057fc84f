-- Counts the use of limits, the resources such as licences that all runners share. Queues that have
-- to wait for one stand in its `line`, and those behind the first leave its amount free, so that
-- none starves. The order is by priority, then by the user who was served longest ago, then by the
-- time of arrival. It is the same in every line, or two queues could each keep what the other needs.

local LINE_MILLISECONDS = 5000 -- Unless its runner asks again.
local MOST_IN_LINE, MOST_WAITERS, MOST_USERS = 16, 32, 32
local loaded = {}

function limits.load(name)
  if not loaded[name] then
    local text = call('HGET', key.limits(), name)
    local limit = text and cjson.decode(text) or {total = 0, used = 0, is_unknown = true}
    local line = {}
    for _, entry in ipairs(limit.line or {}) do
      if entry.expires_at > now then line[#line + 1] = entry end
    end
    limit.line, limit.served, loaded[name] = line, limit.served or {}, limit
  end
  return loaded[name]
end

local function needs(amounts)
  local next_pair = amounts:gmatch('([^,=]+)=(%d+)')
  return function()
    local name, amount = next_pair()
    if name then return limits.load(name), tonumber(amount) end
  end
end

local served_cache = {}

-- When the entry's user last got any of the limits that the entry needs, in microseconds.
local function served_at(entry)
  local name = entry.user .. ' ' .. entry.limits
  if not served_cache[name] then
    local latest = 0
    for limit in needs(entry.limits) do
      latest = max(latest, tonumber(limit.served[entry.user] or 0))
    end
    served_cache[name] = latest
  end
  return served_cache[name]
end

local function precedes(one, other)
  if one.priority ~= other.priority then return one.priority > other.priority end
  if served_at(one) ~= served_at(other) then return served_at(one) < served_at(other) end
  if one.since ~= other.since then return tonumber(one.since) < tonumber(other.since) end
  return one.queue < other.queue
end

-- Microseconds as text, since JSON would round the number. No two in a script are equal.
local stamps = 0
local function stamp()
  stamps = stamps + 1
  return ('%.0f'):format(clock[1] * 1000000 + clock[2] + stamps)
end

local function place_of(limit, id)
  for at, entry in ipairs(limit.line) do
    if entry.queue == id then return at end
  end
end

-- The entry that a queue has in the lines, or would get now.
local function entry_of(queue)
  local id, since = queues.id(queue), nil
  for limit in needs(queue.shape.limits) do
    local at = place_of(limit, id)
    since = since or (at and limit.line[at].since)
  end
  return {
    queue = id, limits = queue.shape.limits, user = tostring(workflows.user(queue.workflow)),
    priority = queues.priority(queue), since = since or stamp(),
  }
end

local function sorted_line(limit)
  if not limit.is_sorted then table.sort(limit.line, precedes) end
  limit.is_sorted = true
  return limit.line
end

-- How many jobs of a queue the limits allow now.
function limits.allowance(queue)
  local count, own = math.huge, nil
  for limit, amount in needs(queue.shape.limits) do
    local free = limit.total - limit.used
    local first = free >= amount and sorted_line(limit)[1]
    own = own or (first and entry_of(queue))
    if first and first.queue ~= own.queue and precedes(first, own) then free = free - first.amount end
    count = min(count, floor(free / amount))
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

local function join_line(limit, entry)
  local line = sorted_line(limit)
  local at = place_of(limit, entry.queue) or min(#line + 1, MOST_IN_LINE)
  if not line[at] or line[at].queue == entry.queue or precedes(entry, line[at]) then
    line[at], limit.is_sorted = entry, false
  end
end

-- Puts a queue in the lines of its limits, unless one of them could never serve it.
function limits.wait(runner, queue)
  local can_be_served = true
  for limit, amount in needs(queue.shape.limits) do
    can_be_served = can_be_served and amount <= limit.total
    limit.changed = not limit.is_unknown
    add_waiter(limit, runner.id)
  end
  if not can_be_served then return end
  local own = entry_of(queue)
  runner.asks_again_in = LINE_MILLISECONDS / 2
  for limit, amount in needs(queue.shape.limits) do
    local entry = {amount = amount, runner = runner.id, expires_at = now + LINE_MILLISECONDS}
    for field, value in pairs(own) do entry[field] = value end
    join_line(limit, entry)
  end
end

-- A job takes its share with a `sign` of 1, and gives it back with -1.
function limits.use(shape, sign)
  for limit, amount in needs(shape.limits) do
    limit.used, limit.changed = limit.used + amount * sign, true
    limit.has_grown = limit.has_grown or sign < 0
  end
end

local function forget_oldest_user(served)
  local count, oldest = 0, nil
  for user, at in pairs(served) do
    count = count + 1
    if not oldest or tonumber(at) < tonumber(served[oldest]) then oldest = user end
  end
  if count > MOST_USERS then served[oldest] = nil end
end

-- Takes a queue that has been served out of the lines, and sends its user to their ends.
function limits.note_claim(queue)
  if queue.shape.limits == '' then return end
  for limit in needs(queue.shape.limits) do
    local at = place_of(limit, queues.id(queue))
    if at then table.remove(limit.line, at) end
    limit.served[tostring(workflows.user(queue.workflow))] = stamp()
    forget_oldest_user(limit.served)
    limit.has_grown = limit.has_grown or limit.line[1] ~= nil -- Another may be first now.
  end
  served_cache = {}
  for _, limit in pairs(loaded) do limit.is_sorted = false end
end

local function wake(limit)
  local free = limit.total - limit.used
  for at, entry in ipairs(sorted_line(limit)) do
    if at <= free then runners.wake(entry.runner) end
  end
  for _ = 1, min(free, #(limit.waiters or {})) do runners.wake(table.remove(limit.waiters, 1)) end
end

local function unless_empty(list)
  return list and next(list) and list or nil
end

function limits.save()
  local changed = {}
  for name, limit in pairs(loaded) do changed[name] = limit.changed and limit or nil end
  for name, limit in pairs(changed) do -- Not `loaded`, to which sorting a line may add.
    if limit.has_grown then wake(limit) end
    call('HSET', key.limits(), name, cjson.encode({
      total = limit.total, used = limit.used, set_by = limit.set_by,
      followed_at = limit.followed_at,
      line = unless_empty(limit.line), served = unless_empty(limit.served),
      waiters = unless_empty(limit.waiters),
    }))
  end
end

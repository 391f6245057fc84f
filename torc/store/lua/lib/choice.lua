-- Chooses the queue from which a runner claims next.

local SHARED_WAYS = 4
local looks_left = 6000 -- Heads and workflows that one script may pass over.

-- The queue and how many of its jobs may start now, or nothing.
local function consider(runner, search, wf, name)
  local shape = shapes.parse(name)
  local count = room.count(search.free, room.need(runner, shape))
  if count < 1 and search.has_skipped_enough then return end
  if room.obstacle(runner, shape) then return end
  if not search.takes_foreign and shapes.is_foreign(runner.offer, shape) then
    search.saw_foreign = true
    return
  end
  if count < 1 then
    search.has_skipped_enough = not reservations.note_skipped(runner, wf, name)
    return
  end
  local queue = queues.load(wf, name)
  if search.vacated then count = search.slots end
  if shape.limits ~= '' then
    count = min(count, limits.allowance(queue))
    if count < 1 then return limits.wait(runner, queue) end
  end
  reservations.protect_skipped(runner, queues.priority(queue))
  count = min(count, reservations.allowance(runner, queue))
  if count > 0 then return queue, count end
end

-- Room only shrinks during a claim, so the search of a queue index goes on from where it stopped.
local function first_in(runner, search, id)
  local wf, rejected, page = workflows.find(id), search.rejected[id] or 0, 2
  if not wf or wf.record.plan or exclusions.reason(runner, wf) then return end
  while looks_left > 0 do
    local index = key.queue_index(id, runner.offer.class)
    local names = call('ZRANGE', index, rejected, rejected + page - 1)
    for _, name in ipairs(names) do
      local queue, count = consider(runner, search, wf, name)
      if queue then return queue, count end
      rejected, looks_left = rejected + 1, looks_left - 1
      search.rejected[id] = rejected
    end
    if #names < page then return end
    page = min(page * 4, 512)
  end
  search.broke_off_in = id
end

-- Yields the workflows that have one priority, from the `place`-th on, in the order of their turns:
-- the users in rotation after the one that was served last, and each user's workflows in rotation.
-- With each come its user's number, and its place among that user's workflows.
local function in_turn(index, priority, above, peers, place, turn)
  local start = call('ZCOUNT', index, -priority, turn.user / workflows.USER_NUMBERS - priority)
  local own = {first = 0, size = 0}
  return function()
    if place == peers then return end
    local rank = above + (start + place) % peers
    place = place + 1
    if rank < own.first or rank >= own.first + own.size then
      local score = call('ZRANGE', index, rank, rank, 'WITHSCORES')[2]
      own.first = call('ZCOUNT', index, '-inf', '(' .. score)
      own.size = call('ZCOUNT', index, score, score)
      own.user = (score + priority) * workflows.USER_NUMBERS
    end
    local offset = (rank - own.first + (turn.next_of[tostring(own.user)] or 0)) % own.size
    rank = own.first + offset
    return call('ZRANGE', index, rank, rank)[1], own.user, offset
  end
end

-- A new table, so that a caller can go back to the old one.
local function after(turn, user, offset)
  local next_of = {}
  for other, place in pairs(turn.next_of) do next_of[other] = place end
  next_of[tostring(user)] = offset + 1
  return {user = user, next_of = next_of}
end

-- A daemon goes down the priorities, and at each takes the users and their workflows in turn.
-- The first `search.exhausted` of the workflows, in that order, have nothing for it.
local function first_among_workflows(runner, search)
  local index, place = key.workflow_index(runner.offer.class), search.exhausted
  local turn = runner.state.turns or {user = 0, next_of = {}}
  local best, best_count
  while true do
    local score = call('ZRANGE', index, place, place, 'WITHSCORES')[2]
    local priority = score and 0 - floor(score)
    if not score or (best and queues.priority(best) >= priority) then return best, best_count end
    local above = place == 0 and 0 or call('ZCOUNT', index, '-inf', '(' .. -priority)
    local peers = call('ZCOUNT', index, -priority, '(' .. 1 - priority)
    for id, user, offset in in_turn(index, priority, above, peers, place - above, turn) do
      place = place + 1
      local queue, count = first_in(runner, search, id)
      if search.broke_off_in then return best, best_count end
      if queue and queues.priority(queue) >= priority then
        if peers > 1 then runner.state.turns = after(turn, user, offset) end
        search.exhausted = min(search.exhausted, above)
        return queue, min(count, math.ceil(search.slots / min(peers, SHARED_WAYS)))
      end
      if queue and (not best or queues.priority(queue) > queues.priority(best)) then
        best, best_count = queue, count
      end
      if not best then search.exhausted = place end
      looks_left = looks_left - 10
    end
  end
end

-- A search from the top, or from a `bookmark` that an earlier script left.
function choice.search(runner, bookmark)
  local search = {
    rejected = {}, slots = room.slots(runner), exhausted = bookmark.barren or 0,
    takes_foreign = bookmark.takes_foreign, saw_foreign = bookmark.saw_foreign,
  }
  if bookmark.workflow then search.rejected[bookmark.workflow] = bookmark.rejected end
  return search
end

-- A search for up to `count` jobs that would come next, if one with the need `vacated` ended.
function choice.search_ahead(runner, vacated, count)
  local search = choice.search(runner, {})
  search.vacated, search.slots = vacated, count
  return search
end

-- Nil unless the search was too long for one script.
function choice.bookmark(search)
  local id = search.broke_off_in
  return id and {
    workflow = id, rejected = search.rejected[id], barren = search.exhausted,
    takes_foreign = search.takes_foreign, saw_foreign = search.saw_foreign,
  }
end

function choice.next(runner, search)
  if search.broke_off_in then return end
  search.free = room.free(runner)
  if search.vacated then room.add(search.free, search.vacated, 1) end
  if runner.offer.scope == '0' then return first_among_workflows(runner, search) end
  return first_in(runner, search, runner.offer.scope)
end

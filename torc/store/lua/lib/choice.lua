-- Which queue a runner takes from next.

local SHARED_WAYS = 4
local looks_left = 6000 -- Heads and workflows that one claim may pass over.

-- The queue and how many of its jobs may start now, or nothing.
local function consider(runner, search, wf, name)
  local shape = shapes.parse(name)
  local count = room.count(search.free, room.need(runner, shape))
  if count < 1 and search.has_passed_enough then return end
  if room.obstacle(runner, shape) then return end
  if not search.takes_foreign and shapes.is_foreign(runner.terms, shape) then
    search.saw_foreign = true
    return
  end
  if count < 1 then
    search.has_passed_enough = not holds.pass(runner, wf, name)
    return
  end
  local queue = queues.load(wf, name)
  if shape.limits ~= '' then
    count = min(count, limits.allowance(queue))
    if count < 1 then return limits.wait(runner, queue) end
  end
  holds.protect_passed(runner, queues.priority(queue))
  count = min(count, holds.allowance(runner, queue))
  if count > 0 then return queue, count end
end

-- Room only shrinks during a claim, so the search of a menu goes on from where it stopped.
local function first_in(runner, search, id)
  local wf, rejected, page = workflows.find(id), search.rejected[id] or 0, 2
  if not wf or wf.record.plan then return end
  while looks_left > 0 do
    local names = call('ZRANGE', key.menu(id, runner.terms.class), rejected, rejected + page - 1)
    for _, name in ipairs(names) do
      local queue, count = consider(runner, search, wf, name)
      if queue then return queue, count end
      rejected, looks_left = rejected + 1, looks_left - 1
      search.rejected[id] = rejected
    end
    if #names < page then return end
    page = min(page * 4, 512)
  end
end

-- A daemon goes down the priorities, and at each takes the workflows in turn.
local function first_in_turn(runner, search)
  local turns, rank = key.turns(runner.terms.class), 0
  local best, best_count
  while looks_left > 0 do
    local score = call('ZRANGE', turns, rank, rank, 'WITHSCORES')[2]
    if not score or (best and queues.priority(best) >= -score) then break end
    local peers = call('ZCOUNT', turns, score, score)
    for step = 1, peers do
      local place = (runner.state.turn or 0) + step
      local id = call('ZRANGE', turns, rank + place % peers, rank + place % peers)[1]
      local queue, count = first_in(runner, search, id)
      if queue and queues.priority(queue) >= -score then
        runner.state.turn = place
        return queue, peers == 1 and count or min(count, math.ceil(search.slots / min(peers, SHARED_WAYS)))
      end
      if queue and (not best or queues.priority(queue) > queues.priority(best)) then
        best, best_count = queue, count
      end
      looks_left = looks_left - 10
      if looks_left <= 0 then break end
    end
    rank = rank + peers
  end
  return best, best_count
end

function choice.search(runner, takes_foreign)
  return {rejected = {}, takes_foreign = takes_foreign, slots = room.slots(runner)}
end

function choice.next(runner, search)
  search.free = room.free(runner)
  if runner.terms.scope == '0' then return first_in_turn(runner, search) end
  return first_in(runner, search, runner.terms.scope)
end

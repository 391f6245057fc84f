-- Hands a runner all the ready jobs that fit it, best first.

local MOST_CLAIMS = 256
-- The end of a claim: whether it is made ahead, and whether anything is likely to wait for it.
local WITH_ROOM, BEYOND_ROOM, AWAITED = ',false,false]', ',true,false]', ',true,true]'

-- The texts of the claims, and the profiles that they need.
local function new_answer(nonce)
  return {texts = {}, profiles = {}, nonce = nonce}
end

local function add(answer, job, token, run, number, retries, gpu_group, kind)
  local record = job.workflow.record
  answer.profiles[job.profile.digest] = job.profile.text
  answer.texts[#answer.texts + 1] = '["' .. token .. '",' .. job.workflow.id .. ',' .. job.index
    .. ',' .. run .. ',' .. number .. ',' .. retries .. ',' .. job.row
    .. ',"' .. (record.author or '') .. '","' .. (record.versions or '') .. '",'
    .. jobs.added_after(job.workflow, job.index) .. ',' .. (gpu_group or '0') .. kind
end

-- The jobs among these sorted indexes that a gate watches, or more.
local function awaited_among(wf, indexes)
  local name, awaited = key.watching(wf.id), {}
  writes.flush_key(name)
  local found = call('ZRANGEBYSCORE', name, indexes[1], indexes[#indexes], 'WITHSCORES',
    'LIMIT', 0, MOST_CLAIMS)
  for at = 2, #found, 2 do awaited[tonumber(found[at])] = true end
  for _, index in ipairs(#found == 2 * MOST_CLAIMS and indexes or {}) do awaited[index] = true end
  return awaited
end

function claims.room_in(answer)
  return MOST_CLAIMS - #answer.texts
end

-- Claims up to `count` of a queue's best jobs, and returns how many.
function claims.take_from(runner, answer, queue, count, is_ahead)
  local wf, priority = queue.workflow, queues.priority(queue)
  local members, indexes, run = queues.first(queue, count), {}, tostring(wf.record.run)
  for at, member in ipairs(members) do indexes[at] = tonumber(member) end
  writes.flush_key(key.tries(wf.id))
  local tries_texts = call('HMGET', key.tries(wf.id), unpack(indexes))
  local awaited = is_ahead and wf.record.gated and awaited_among(wf, indexes) or {}
  -- A client that waits for a workflow, or for the calls that it has made, waits for the last one.
  if is_ahead and #members < count then awaited[indexes[#indexes]] = true end
  local begin = is_ahead and attempts.begin_ahead or attempts.begin
  local before, kind = #answer.texts, is_ahead and BEYOND_ROOM or WITH_ROOM
  for at, index in ipairs(indexes) do
    local job, token = jobs.load(wf, index, READY), answer.nonce .. '.' .. #answer.texts
    if is_ahead and job.profile.outlives_lease then break end
    local tried = tries_texts[at] and tries.parse(tries_texts[at])
    local number, retries = tried and tried.attempt or '1', tried and tried.retries or '0'
    job.member = members[at]
    local gpu_group = begin(runner, job, token, run, number)
    add(answer, job, token, run, number, retries, gpu_group, awaited[index] and AWAITED or kind)
  end
  wf.record.first_claim_at = wf.record.first_claim_at or now
  wf.record.active_since = wf.record.active_since or now
  if runner.offer.scope == '0' then call('SADD', key.runners(wf.id), runner.id) end
  if not is_ahead then runner.state.claimed = runner.state.claimed + #members end
  queues.flush()
  limits.note_claim(queue)
  reservations.note_claim(runner, queue, priority)
  return #answer.texts - before
end

local function take_all(runner, answer, search)
  while room.slots(runner) > 0 do
    if #answer.texts == MOST_CLAIMS then
      answer.has_more = true
      return
    end
    local queue, count = choice.next(runner, search)
    if not queue then return end
    -- What was turned down for the reservation's sake gets another look.
    if queue == runner.reserved then search.rejected, search.exhausted = {}, 0 end
    claims.take_from(runner, answer, queue, min(count, claims.room_in(answer)))
  end
end

claims.none = new_answer

-- Each token is `nonce`, a dot and a count from 0.
function claims.take(runner, nonce)
  local answer = new_answer(nonce)
  queues.flush()
  runner.skipped, runner.reserved = {}, reservations.current(runner)
  if not runner.reserved then reservations.release(runner) end
  local search = choice.search(runner, runner.state.bookmark or {})
  take_all(runner, answer, search)
  if search.saw_foreign and not choice.bookmark(search) then
    search = choice.search(runner, {takes_foreign = true})
    take_all(runner, answer, search)
  end
  runner.state.bookmark = choice.bookmark(search)
  answer.has_more = answer.has_more or runner.state.bookmark ~= nil
  return answer
end

-- The answer that `take` gave before, less the attempts that have been taken back since.
function claims.repeated(runner, nonce, count)
  local answer, tokens = new_answer(), {}
  for at = 1, count do tokens[at] = nonce .. '.' .. (at - 1) end
  for _, attempt in ipairs(attempts.load(runner, tokens)) do
    local wf = attempt and workflows.find(attempt.workflow)
    if wf then
      local job = jobs.load(wf, tonumber(attempt.index), RUNNING)
      local retries = tries.load(wf, job.index).retries
      local kind = attempt.is_ahead and AWAITED or WITH_ROOM
      add(answer, job, attempt.token, attempt.run, attempt.number, retries, attempt.gpu_group, kind)
    elseif attempt then
      attempts.settle(runner, attempt, 'unstarted')
    end
  end
  answer.has_more = count == MOST_CLAIMS or runner.state.bookmark ~= nil
  return answer
end

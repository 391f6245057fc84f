-- Hands a runner all the ready jobs that fit it, best first.

local MOST_CLAIMS = 256

-- The texts of the claims, and the profiles that they need.
local function new_answer()
  return {texts = {}, profiles = {}}
end

local function add(answer, job, token, run, number, retries, gpu_group)
  answer.profiles[job.profile.digest] = job.profile.text
  answer.texts[#answer.texts + 1] = '["' .. token .. '",' .. job.workflow.id .. ',' .. job.index
    .. ',' .. run .. ',' .. number .. ',' .. retries .. ',' .. job.row
    .. ',"' .. (job.workflow.record.author or '') .. '",' .. (gpu_group or '0') .. ']'
end

local function take(runner, answer, nonce, queue, count)
  local wf, priority = queue.workflow, queues.priority(queue)
  local members, indexes, run = queues.first(queue, count), {}, tostring(wf.record.run)
  for at, member in ipairs(members) do indexes[at] = tonumber(member) end
  writes.flush_key(key.tries(wf.id))
  local tries_texts = call('HMGET', key.tries(wf.id), unpack(indexes))
  for at, index in ipairs(indexes) do
    local job, token = jobs.load(wf, index, READY), nonce .. '.' .. #answer.texts
    local tried = tries_texts[at] and tries.parse(tries_texts[at])
    local number, retries = tried and tried.attempt or '1', tried and tried.retries or '0'
    job.member = members[at]
    local gpu_group = attempts.begin(runner, job, token, run, number)
    add(answer, job, token, run, number, retries, gpu_group)
  end
  wf.record.first_claim_at = wf.record.first_claim_at or now
  if runner.offer.scope == '0' then call('SADD', key.runners(wf.id), runner.id) end
  runner.state.claimed = runner.state.claimed + #members
  queues.flush()
  limits.note_claim(queue)
  reservations.note_claim(runner, queue, priority)
end

local function take_all(runner, answer, nonce, search)
  while room.slots(runner) > 0 do
    if #answer.texts == MOST_CLAIMS then
      answer.has_more = true
      return
    end
    local queue, count = choice.next(runner, search)
    if not queue then return end
    -- What was turned down for the reservation's sake gets another look.
    if queue == runner.reserved then search.rejected, search.exhausted = {}, 0 end
    take(runner, answer, nonce, queue, min(count, MOST_CLAIMS - #answer.texts))
  end
end

claims.none = new_answer

-- Each token is `nonce`, a dot and a count from 0.
function claims.take(runner, nonce)
  local answer = new_answer()
  queues.flush()
  runner.skipped, runner.reserved = {}, reservations.current(runner)
  if not runner.reserved then reservations.release(runner) end
  local search = choice.search(runner, runner.state.bookmark or {})
  take_all(runner, answer, nonce, search)
  if search.saw_foreign and not choice.bookmark(search) then
    search = choice.search(runner, {takes_foreign = true})
    take_all(runner, answer, nonce, search)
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
      add(answer, job, attempt.token, attempt.run, attempt.number, retries, attempt.gpu_group)
    elseif attempt then
      attempts.settle(runner, attempt, 'unstarted')
    end
  end
  answer.has_more = count == MOST_CLAIMS or runner.state.bookmark ~= nil
  return answer
end

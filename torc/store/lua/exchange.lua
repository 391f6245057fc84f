#!lua flags=allow-oom
-- Records the results that `runner` sends in `reports`, releases their dependents and, given a
-- `nonce` for the tokens, claims the ready jobs that fit. Every job passes through this script.
-- `starts` has the jobs claimed ahead that it has started since, and `ahead` asks for more of them.
-- `sent_at` and the times in reports and starts are milliseconds on the runner's own clock.
-- A call whose `sequence` number was seen before is a replay, and gets the same claims.
-- Returns the JSON of `Reply` in messages.py, then each profile's digest and text.
-- Refusal: rejoin.

local runner = runners.trusted_caller()
if not runner then return refuse('rejoin') end
local state = runner.state
local is_draining = state.draining or state.status ~= 'active'

-- The broker's clock may have jumped, and the runner would not know that it has to renew.
if state.overdue then runners.renew(runner) end

local refused = attempts.settle_reports(runner, args.reports)
if args.starts then attempts.start_all(runner, args.starts) end
local answer, hands_back
if args.sequence <= state.sequence then
  refused = state.refused or {}
  answer = claims.repeated(runner, args.nonce, args.nonce and state.answered or 0)
else
  local wants_jobs = args.nonce and not is_draining
  local is_paused = wants_jobs and namespace.is_paused()
  if is_paused then runner.asks_again_in = 250 end
  answer = wants_jobs and not is_paused and claims.take(runner, args.nonce) or claims.none()
  if args.ahead and wants_jobs and not is_paused and not answer.has_more then
    hands_back = ahead.take(runner, answer, args.ahead)
  end
  if not wants_jobs then reservations.release(runner) end
  runners.set_idle(runner, wants_jobs and room.slots(runner) or 0)
  state.sequence, state.answered = args.sequence, #answer.texts
  state.refused = refused[1] and refused
end
runner.changed = true
commit()

local function strings(list)
  return list[1] and '["' .. table.concat(list, '","') .. '"]' or '[]'
end

local scope = runner.offer.scope
local is_over = scope ~= '0' and workflows.is_over(workflows.find(scope))
local _, maintenance_in = namespace.next_due()
-- A runner asks again after it has run maintenance, however slowly it polls.
if runner.asks_again_in then
  maintenance_in = min(maintenance_in or math.huge, runner.asks_again_in)
end
local reply = {
  '[[' .. table.concat(answer.texts, ',') .. '],' .. strings(runners.stop_tokens(runner)) .. ','
    .. strings(refused) .. ',' .. tostring(is_draining) .. ',' .. tostring(is_over) .. ','
    .. (maintenance_in or 'null') .. ',' .. tostring(answer.has_more or false) .. ','
    .. tostring(hands_back or false) .. ']',
}
for digest, text in pairs(answer.profiles) do
  reply[#reply + 1] = digest
  reply[#reply + 1] = text
end
return reply

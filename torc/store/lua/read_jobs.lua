#!lua flags=no-writes
-- Reads the present state of the jobs at the sorted `indexes` of `workflow`. Returns their state
-- codes, the texts of `profiles`, and for each job that is claimed or was tried its index, attempt,
-- retries, runner, start time and retry time. Refusal: no_workflow.

local wf, indexes = workflows.find(args.workflow), args.indexes
if not wf then return refuse('no_workflow', args.workflow) end
if not indexes[1] then return {'', {}, {}} end

local codes, extras, page, page_first = {}, {}, '', 0
local has_tries = call('EXISTS', key.tries(wf.id)) == 1
local tries_texts = has_tries and call('HMGET', key.tries(wf.id), unpack(indexes)) or {}
for at, index in ipairs(indexes) do
  if index >= page_first + #page then
    page, page_first = states.read(wf, index, index + PAGE_ROWS), index
  end
  local code = page:sub(index - page_first + 1, index - page_first + 1)
  local runner, started, retry_at
  if IS_OWNED[code] then
    runner, started = attempts.owner(call('HGET', key.owners(wf.id), index))
  elseif code == DELAYED then
    retry_at = call('ZSCORE', key.delayed(wf.id), index)
  end
  if runner or tries_texts[at] then
    local tried = tries.parse(tries_texts[at])
    extras[#extras + 1] = {
      index, tried.attempt, tried.retries,
      tonumber(runner or 0), tonumber(started or 0), tonumber(retry_at or 0),
    }
  end
  codes[at] = code
end
return {table.concat(codes), call('HMGET', key.profiles(wf.id), unpack(args.profiles)), extras}

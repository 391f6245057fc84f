#!lua flags=no-writes
-- What changes about the jobs of `workflow` at sorted `indexes`. Returns their letters, the texts
-- of `profiles`, and for each job with any: index, attempt, retries, runner, start, retry time.
-- Refusal: no_workflow.

local wf, indexes = workflows.find(args.workflow), args.indexes
if not wf then return refuse('no_workflow', args.workflow) end
if not indexes[1] then return {'', {}, {}} end

local letters, extras, page, page_first = {}, {}, '', 0
local has_tries = call('EXISTS', key.tries(wf.id)) == 1
local tries_texts = has_tries and call('HMGET', key.tries(wf.id), unpack(indexes)) or {}
for at, index in ipairs(indexes) do
  if index >= page_first + #page then
    page, page_first = states.read(wf, index, index + PAGE_ROWS), index
  end
  local letter = page:sub(index - page_first + 1, index - page_first + 1)
  local runner, started, retry_at
  if letter == RUNNING or letter == STOPPING then
    runner, started = attempts.owner(call('HGET', key.owners(wf.id), index))
  elseif letter == DELAYED then
    retry_at = call('ZSCORE', key.delayed(wf.id), index)
  end
  if runner or tries_texts[at] then
    local tried = tries.parse(tries_texts[at])
    extras[#extras + 1] = {
      index, tried.attempt, tried.retries,
      tonumber(runner or 0), tonumber(started or 0), tonumber(retry_at or 0),
    }
  end
  letters[at] = letter
end
return {table.concat(letters), call('HMGET', key.profiles(wf.id), unpack(args.profiles)), extras}

-- Counts the attempts, retries, losses and overruns of a job since its last reset. Nothing is
-- stored until an attempt has failed.

function tries.parse(text)
  if not text then return {attempt = 1, retries = 0, losses = 0, overruns = 0} end
  return cjson.decode(text)
end

function tries.load(wf, index)
  writes.flush_key(key.tries(wf.id))
  return tries.parse(call('HGET', key.tries(wf.id), index))
end

function tries.save(wf, index, tried)
  writes.later('HSET', key.tries(wf.id), index, cjson.encode(tried))
  -- Until a workflow has this counter, none of its jobs need be looked up when it completes.
  if tried.retries > 0 and not wf.record.flaky then wf.record.flaky, wf.changed = 0, true end
end

-- Keeps the count of the jobs that completed on a retry, as a job enters or leaves that state.
-- Each is marked, since a workflow of format 1 has such jobs that were never counted.
function tries.count_flaky(job)
  local wf = job.workflow
  local tried = tries.load(wf, job.index)
  local is_flaky = job.state == COMPLETED and tried.retries > 0 or nil
  if is_flaky ~= tried.flaky then
    tried.flaky, wf.record.flaky = is_flaky, wf.record.flaky + (is_flaky and 1 or -1)
    tries.save(wf, job.index, tried)
  end
end

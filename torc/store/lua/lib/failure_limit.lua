-- Halts a run once as many of its jobs have failed as the workflow's `max_failures` says.
--
-- From then on, `jobs.move` cancels each job that would become ready, unless it is meant to run
-- after failures. The plan 'halt' cancels those that are ready already, and no claim is made until
-- it is done. The next reset lifts the halt.

-- A count, a share such as '5%', or false. The record keeps it until the settings are changed.
function failure_limit.of(wf)
  local record = wf.record
  if record.max_failures == nil then
    local settings = cjson.decode(call('HGET', key.documents(wf.id), 'settings') or '{}')
    record.max_failures, wf.changed = settings.max_failures or false, true
  end
  return record.max_failures
end

function failure_limit.count(wf)
  local record = wf.record
  if not record.started or record.canceled then return end
  record.failures = (record.failures or 0) + 1
  local limit = not record.halted and failure_limit.of(wf)
  if type(limit) == 'string' then
    local total = (record.dropped or 0) - (record.counts[DELETED] or 0)
    for _, count in pairs(record.counts) do total = total + count end
    limit = limit:sub(1, -2) * total / 100 - 1e-9 -- A decimal share is not exact in binary.
  end
  if not limit or record.failures < limit then return end
  record.halted = true
  workflows.log(wf, 'workflow_halted', '{"failures":' .. record.failures .. '}')
  -- Not `plans.adopt`, which would bring all the phases into the script of every exchange.
  if not record.plan then record.cursor, record.plan_by = 0, nil end
  record.plan = record.plan and record.plan .. ' halt arm' or 'halt arm'
  namespace.schedule('w' .. wf.id, now)
end

-- Decides which daemons are kept from a workflow, whatever its jobs need. A runner that was started
-- for the workflow never is.

local function is_kept_out(wf, scope, node)
  return wf.record.unshared and scope == '0' and shapes.covers(node.labels, '')
end

-- A restart may have lost the end of a decline, so those from before it do not count.
function exclusions.field(runner)
  return runner.id .. ' ' .. namespace.restarted_at()
end

-- Why this runner gets no job of the workflow: 'unshared', the reason that it declined, or nil.
function exclusions.reason(runner, wf)
  local offer = runner.offer
  if is_kept_out(wf, offer.scope, offer.node) then return 'unshared' end
  return wf.record.has_declines and offer.scope == '0'
    and call('HGET', key.declines(wf.id), exclusions.field(runner)) or nil
end

-- Whether all the runners of a class are kept from a workflow.
function exclusions.is_kept_out(wf, class)
  return is_kept_out(wf, class.scope, class.node)
end

-- Wakes enough idle runners of a class for `count` jobs, even if those that declined come first.
function exclusions.wake_idle(wf, class, count)
  if exclusions.is_kept_out(wf, class) then return end
  local declined = wf.record.has_declines and class.scope == '0'
    and call('HLEN', key.declines(wf.id)) or 0
  runners.wake_idle(class.id, count + declined)
end

-- Wakes runners for all the ready jobs of a workflow.
function exclusions.wake_for_ready(wf)
  local ready = wf.record.counts[READY] or 0
  for _, class in ipairs(ready > 0 and queue_index.classes(wf) or {}) do
    if call('EXISTS', key.queue_index(wf.id, class.id)) == 1 then
      exclusions.wake_idle(wf, class, ready)
    end
  end
end

-- Keeps the namespace's own state: its format, last ids, restarts and schedule of maintenance.

local restarted_at

-- The last time that the broker came back, perhaps without its latest writes. 0 if it never did.
function namespace.restarted_at()
  restarted_at = restarted_at or tonumber(call('HGET', key.meta(), 'restarted_at') or 0)
  return restarted_at
end

-- After a restart, claims wait a little for runners to reassert what the broker has forgotten.
function namespace.is_paused()
  return now < namespace.restarted_at() + 5000 and call('EXISTS', key.unheard()) == 1
end

function namespace.initialize(server)
  if call('HSETNX', key.meta(), 'format', FORMAT_VERSION) == 1 then
    call('HSET', key.meta(), 'server', server)
  end
end

-- An id that the broker has forgotten giving out must not be given out again.
function namespace.count_id(kind, id)
  local field = 'last:' .. kind
  if tonumber(call('HGET', key.meta(), field) or 0) < tonumber(id) then
    call('HSET', key.meta(), field, id)
  end
end

-- An item is 'w' and a workflow's id, or 'r' and a runner's. Without a time it is dropped.
function namespace.schedule(item, due_at)
  local schedule = key.maintenance()
  if due_at then call('ZADD', schedule, due_at, item) else call('ZREM', schedule, item) end
end

-- The first item, and the milliseconds until it is due.
function namespace.next_due()
  local first = call('ZRANGE', key.maintenance(), 0, 0, 'WITHSCORES')
  if first[1] then return first[1], max(first[2] - now, 0) end
end

-- Keeps the ready queues: a sorted set of jobs for each workflow, shape and label set, best first.

local touched, gaining = {}, {}

-- `head` is the best score, or nil when the queue is empty.
function queues.load(wf, name)
  local queue = wf.queues[name]
  if not queue then
    queue = {
      workflow = wf, name = name, key = key.queue(wf.id, name),
      shape = shapes.parse(name), gained = 0,
    }
    local entry = call('HGET', key.heads(wf.id), name)
    if entry then queue.head, queue.since = entry:match('(%S+) (%S+)') end
    wf.queues[name] = queue
    budget = budget - 5
  end
  return queue
end

function queues.id(queue)
  return queue.workflow.id .. ' ' .. queue.name
end

function queues.priority(queue)
  return floor(-queue.head / RANKS)
end

-- Padded, so that jobs with equal scores go in the order of their indexes.
function queues.member(index)
  return ('%07d'):format(index)
end

local function touch(job, change)
  local wf, name = job.workflow, job.profile.queue
  local queue = wf.queues[name] or queues.load(wf, name)
  touched[queue], gaining[queue], queue.gained = true, true, queue.gained + change
  return queue.key
end

function queues.add(job)
  writes.later('ZADD', touch(job, 1), job.score, queues.member(job.index))
end

function queues.remove(job)
  writes.later('ZREM', touch(job, -1), job.member or queues.member(job.index))
end

-- Up to `count` of the jobs that share the best score.
function queues.first(queue, count)
  return call('ZRANGEBYSCORE', queue.key, '-inf', queue.head, 'LIMIT', 0, count)
end

-- Brings the heads, and so the queue indexes, up to date.
function queues.flush()
  for queue in pairs(touched) do
    writes.flush_key(queue.key)
    local head = call('ZRANGE', queue.key, 0, 0, 'WITHSCORES')[2]
    if head ~= queue.head then
      local heads = key.heads(queue.workflow.id)
      queue.head, queue.since = head, head and (queue.since or now)
      if head then
        call('HSET', heads, queue.name, head .. ' ' .. queue.since)
      else
        call('HDEL', heads, queue.name)
      end
      for _, class in ipairs(queue_index.eligible_classes(queue)) do
        queue_index.update(class, queue)
      end
    end
  end
  touched = {}
end

-- Wakes about as many runners as there are new jobs that this script did not hand out itself.
function queues.announce()
  for queue in pairs(gaining) do
    if queue.head and queue.gained > 0 and not queue.workflow.record.plan then
      for _, class in ipairs(queue_index.eligible_classes(queue)) do
        exclusions.wake_idle(queue.workflow, class, queue.gained)
      end
    end
  end
end

function queues.drop(queue)
  call('UNLINK', queue.key)
  touched[queue] = true
end

-- Keeps the queue indexes: for each class of runner and each workflow, the ready queues that the
-- class can serve, best first. A claim reads only its class's index, so jobs that it could never
-- take cost it nothing. A class of daemons also has a workflow index: the workflows that have work
-- for it, by their best priority. A fraction in the score keeps each user's workflows together.

local FOUR_BITS = 16
local PRIORITY_STEP = FOUR_BITS * RANKS * FOUR_BITS
local by_scope = {}

-- The scope is a workflow's id, or '0' for daemons.
local function classes_of(scope)
  if not by_scope[scope] then
    local flat, classes = call('HGETALL', key.classes(scope)), {}
    for at = 1, #flat, 2 do
      local class = cjson.decode(flat[at + 1])
      class.id, class.scope, classes[#classes + 1] = flat[at], scope, class
    end
    by_scope[scope] = classes
    budget = budget - #classes
  end
  return by_scope[scope]
end

function queue_index.classes(wf)
  if not wf.classes then
    wf.classes = {}
    for _, scope in ipairs({wf.id, '0'}) do
      for _, class in ipairs(classes_of(scope)) do wf.classes[#wf.classes + 1] = class end
    end
  end
  return wf.classes
end

function queue_index.eligible_classes(queue)
  if not queue.eligible then
    queue.eligible = {}
    for _, class in ipairs(queue_index.classes(queue.workflow)) do
      if not shapes.obstacle(class.node, queue.shape) then
        queue.eligible[#queue.eligible + 1] = class
      end
    end
  end
  return queue.eligible
end

-- Priority, then GPUs, then the path of work behind the job, then CPUs: 53 bits, as a double holds.
function queue_index.score(shape, job_score)
  local priority, rank = floor(-job_score / RANKS), -job_score % RANKS
  local gpus = min(shape.gpus, FOUR_BITS - 1)
  local size = min(math.ceil(math.log(shape.cpus * shape.nodes) / math.log(2)), FOUR_BITS - 1)
  return -(priority * PRIORITY_STEP + (gpus * RANKS + rank) * FOUR_BITS + max(size, 0))
end

function queue_index.priority(score)
  return floor(-score / PRIORITY_STEP)
end

-- Puts a queue in its place in a class's index, or takes it out if it is empty.
function queue_index.update(class, queue)
  local id = queue.workflow.id
  local index = key.queue_index(id, class.id)
  if queue.head then
    call('ZADD', index, queue_index.score(queue.shape, tonumber(queue.head)), queue.name)
  else
    call('ZREM', index, queue.name)
  end
  if class.scope == '0' then
    local best = call('ZRANGE', index, 0, 0, 'WITHSCORES')[2]
    if best then
      local user = workflows.user(queue.workflow) / workflows.USER_NUMBERS
      call('ZADD', key.workflow_index(class.id), user - queue_index.priority(best), id)
    else
      call('ZREM', key.workflow_index(class.id), id)
    end
  end
  budget = budget - 1
end

function queue_index.load_class(scope, id)
  local text = call('HGET', key.classes(scope), id)
  return text and cjson.decode(text)
end

function queue_index.save_class(scope, id, class)
  call('HSET', key.classes(scope), id, cjson.encode(class))
end

function queue_index.add_runner(offer, node)
  local class = queue_index.load_class(offer.scope, offer.class) or {node = node, runners = 0}
  class.runners = class.runners + 1
  queue_index.save_class(offer.scope, offer.class, class)
end

function queue_index.remove_runner(offer)
  local scope, id = offer.scope, offer.class
  local class = queue_index.load_class(scope, id)
  class.runners = class.runners - 1
  if class.runners > 0 then return queue_index.save_class(scope, id, class) end
  local indexed = scope == '0' and call('ZRANGE', key.workflow_index(id), 0, -1) or {scope}
  for _, workflow in ipairs(indexed) do call('UNLINK', key.queue_index(workflow, id)) end
  call('UNLINK', key.workflow_index(id))
  call('HDEL', key.classes(scope), id)
  by_scope[scope] = nil
end

-- For each class of runner and each workflow, the queues that it can serve, best first. A claim
-- reads only its menu, so jobs that it could never take cost it nothing, however many there are.
-- A class of daemons also has its `turns`: the workflows on its menus, by their best priority.

local FOUR_BITS = 16
local PRIORITY_STEP = FOUR_BITS * RANKS * FOUR_BITS
local by_scope = {}

-- The scope is a workflow's id, or '0' for daemons.
local function classes_of(scope)
  if not by_scope[scope] then
    local flat, classes = call('HGETALL', key.classes(scope)), {}
    for at = 1, #flat, 2 do
      classes[#classes + 1] = {id = flat[at], scope = scope, node = cjson.decode(flat[at + 1]).node}
    end
    by_scope[scope] = classes
    budget = budget - #classes
  end
  return by_scope[scope]
end

function menus.classes(wf)
  if not wf.classes then
    wf.classes = {}
    for _, scope in ipairs({wf.id, '0'}) do
      for _, class in ipairs(classes_of(scope)) do wf.classes[#wf.classes + 1] = class end
    end
  end
  return wf.classes
end

function menus.takers(queue)
  if not queue.takers then
    queue.takers = {}
    for _, class in ipairs(menus.classes(queue.workflow)) do
      if not shapes.obstacle(class.node, queue.shape) then
        queue.takers[#queue.takers + 1] = class
      end
    end
  end
  return queue.takers
end

-- Priority, then GPUs, then the path of work behind the job, then CPUs: 53 bits, as a double holds.
function menus.score(shape, job_score)
  local priority, rank = floor(-job_score / RANKS), -job_score % RANKS
  local gpus = min(shape.gpus, FOUR_BITS - 1)
  local size = min(math.ceil(math.log(shape.cpus * shape.nodes) / math.log(2)), FOUR_BITS - 1)
  return -(priority * PRIORITY_STEP + (gpus * RANKS + rank) * FOUR_BITS + max(size, 0))
end

function menus.priority(score)
  return floor(-score / PRIORITY_STEP)
end

function menus.list(class, queue)
  local id = queue.workflow.id
  local menu = key.menu(id, class.id)
  if queue.head then
    call('ZADD', menu, menus.score(queue.shape, tonumber(queue.head)), queue.name)
  else
    call('ZREM', menu, queue.name)
  end
  if class.scope == '0' then
    local best = call('ZRANGE', menu, 0, 0, 'WITHSCORES')[2]
    if best then
      call('ZADD', key.turns(class.id), -menus.priority(best), id)
    else
      call('ZREM', key.turns(class.id), id)
    end
  end
  budget = budget - 1
end

function menus.load_class(scope, id)
  local text = call('HGET', key.classes(scope), id)
  return text and cjson.decode(text)
end

function menus.save_class(scope, id, class)
  call('HSET', key.classes(scope), id, cjson.encode(class))
end

function menus.enter(terms, node)
  local class = menus.load_class(terms.scope, terms.class) or {node = node, runners = 0}
  class.runners = class.runners + 1
  menus.save_class(terms.scope, terms.class, class)
end

function menus.leave(terms)
  local scope, id = terms.scope, terms.class
  local class = menus.load_class(scope, id)
  class.runners = class.runners - 1
  if class.runners > 0 then return menus.save_class(scope, id, class) end
  for _, workflow in ipairs(scope == '0' and call('ZRANGE', key.turns(id), 0, -1) or {scope}) do
    call('UNLINK', key.menu(workflow, id))
  end
  call('UNLINK', key.turns(id))
  call('HDEL', key.classes(scope), id)
  by_scope[scope] = nil
end

-- Deletes a workflow in bounded steps. Each stage returns true once it is done.

local PER_STEP = 100

local function scan(wf, name, visit)
  while budget > 0 do
    local reply = call('HSCAN', name, wf.record.scan or '0', 'COUNT', PER_STEP)
    for at = 1, #reply[2], 2 do visit(reply[2][at]) end
    budget = budget - #reply[2]
    wf.record.scan = reply[1] ~= '0' and reply[1] or nil
    if not wf.record.scan then return true end
  end
end

local function consume(command, name, visit)
  while budget > 0 do
    local items = call(command, name, PER_STEP)
    if not items or not items[1] then return true end
    for _, item in ipairs(items) do visit(item) end
    budget = budget - #items
  end
end

local function stop_jobs(wf)
  return scan(wf, key.owners(wf.id), function(index) attempts.stop(wf, index, DELETED) end)
end

local function drop_queues(wf)
  return scan(wf, key.heads(wf.id), function(name)
    queues.drop(queues.load(wf, name))
    queues.flush()
  end)
end

local function drop_ids(wf)
  return consume('LPOP', key.spans(wf.id), function(span)
    call('ZREM', key.ids(span:match('^%d+ (%S+)')), span)
  end)
end

-- Maintenance removes a runner's record once it has ended and its workflow is gone.
local function dismiss_runners(wf)
  return consume('SPOP', key.runners(wf.id), function(id)
    local runner = runners.load(id)
    if runner and runner.offer.scope == wf.id then maintenance.runner(runner) end
  end)
end

local function drop_pages(wf)
  local sizes = call('HGETALL', key.sizes(wf.id))
  for at = 1, #sizes, 2 do
    local pages = math.ceil(sizes[at + 1] / PAGE_ROWS)
    while pages > 0 and budget > 0 do
      pages, budget = pages - 1, budget - 1
      call('UNLINK', key.page(wf.id, sizes[at], pages))
    end
    call('HSET', key.sizes(wf.id), sizes[at], pages * PAGE_ROWS)
  end
  return budget > 0
end

local function drop_the_rest(wf)
  call('UNLINK', key.all_of_workflow(wf.id))
  wf.changed = false
  return true
end

local STAGES = {stop_jobs, drop_queues, drop_ids, dismiss_runners, drop_pages, drop_the_rest}

function deletion.begin(wf)
  if wf.record.stage == 'open' then
    local settings = cjson.decode(call('HGET', key.documents(wf.id), 'settings'))
    local data = {workflow_id = tonumber(wf.id), name = settings.name, owner = settings.user}
    workflows.log_for_namespace('workflow_deleted', data)
  end
  wf.record.stage = 'deleting'
  call('ZREM', key.workflows(), wf.id)
  call('PUBLISH', key.workflow_channel(wf.id), '')
end

function deletion.step(wf)
  local record = wf.record
  while record.cursor < #STAGES do
    if not STAGES[record.cursor + 1](wf) then return false end
    record.cursor = record.cursor + 1
  end
  return true
end

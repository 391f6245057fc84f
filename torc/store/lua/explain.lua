#!lua flags=no-writes
-- Says why each of `runners` has not claimed the job at `index` of `workflow`, by the claim's
-- rules. Returns for each its id, the obstacle, whether it has reserved room for the job, and how
-- many jobs are ahead. Refusal: no_workflow.

local MOST_QUEUES_COUNTED = 200

local wf = workflows.find(args.workflow)
local job = wf and jobs.load(wf, args.index)
if not job then return refuse('no_workflow', args.workflow) end
local queue = queues.load(wf, job.profile.queue)
local own_score = queue_index.score(queue.shape, tonumber(job.score))
queue.head = job.score

local function obstacle(runner)
  local never = room.obstacle(runner, queue.shape) or (runner.state.draining and 'draining')
    or exclusions.reason(runner, wf)
  if never then return never end
  if limits.allowance(queue) < 1 then return 'limit' end
  if room.count(room.free(runner), room.need(runner, queue.shape)) < 1 then return 'busy' end
  return reservations.allowance(runner, queue) < 1 and 'reserved' or ''
end

-- Another queue's jobs are ahead if they would come first in the queue index.
local function count_ahead(class)
  local ahead = call('ZRANK', queue.key, queues.member(job.index)) or 0
  local index = key.queue_index(wf.id, class)
  local names = call('ZRANGEBYSCORE', index, '-inf', own_score, 'LIMIT', 0, MOST_QUEUES_COUNTED)
  for _, name in ipairs(names) do
    if name ~= queue.name then
      local needs_more_gpus = shapes.parse(name).gpus > queue.shape.gpus
      local worst = needs_more_gpus and -queues.priority(queue) * RANKS or job.score
      ahead = ahead + call('ZCOUNT', key.queue(wf.id, name), '-inf', worst)
    end
  end
  return ahead
end

local verdicts, ahead_by_class = {}, {}
for _, id in ipairs(args.runners) do
  local runner = runners.load(id)
  if runner then
    local class = runner.offer.class
    runner.reserved = reservations.current(runner)
    ahead_by_class[class] = ahead_by_class[class] or count_ahead(class)
    local has_reserved = runner.reserved == queue and 1 or 0
    verdicts[#verdicts + 1] = {id, obstacle(runner), has_reserved, ahead_by_class[class]}
  end
end
return verdicts

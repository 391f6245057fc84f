-- Parses a queue's name into the needs of its jobs, and says whether a node could ever meet them.

local parsed = {}

function shapes.parse(name)
  local shape = parsed[name]
  if not shape then
    local cpus, memory, gpus, nodes, runtime, scheduler, placement, counted, labels =
      name:match('^(%d+):(%d+):([%d.]+):(%d+):(%d+):([^:]*):([^:]*):([^:]*):(.*)')
    shape = {
      cpus = tonumber(cpus), memory = tonumber(memory), gpus = math.ceil(gpus),
      nodes = tonumber(nodes), milliseconds = runtime * 1000,
      scheduler = scheduler, placement = placement, limits = counted, labels = labels, name = name,
    }
    if shape.gpus > tonumber(gpus) then shape.share = gpu_shares.parse(gpus) end
    parsed[name] = shape
  end
  return shape
end

-- `offered` is like ',gpu,windows,'. Unlabeled jobs go only to unlabeled runners.
function shapes.covers(offered, required)
  if required == '' then return offered == ',,' end
  for label in required:gmatch('[^,]+') do
    if not offered:find(',' .. label .. ',', 1, true) then return false end
  end
  return true
end

-- Why a node could not take such a job even if it were empty, or nil.
function shapes.obstacle(node, shape)
  if not shapes.covers(node.labels, shape.labels) then return 'labels' end
  if shape.placement ~= '' and shape.placement ~= node.placement then return 'placement' end
  if node.only ~= '' and shape.scheduler ~= '' and shape.scheduler ~= node.only then
    return 'scheduler'
  end
  if node.declared and shape.milliseconds == 0 then return 'undeclared' end
  if shape.cpus > node.cpus then return 'cpus' end
  if shape.memory > node.memory then return 'memory' end
  if shape.gpus > node.gpus then return 'gpus' end
  if shape.nodes > node.nodes then return 'nodes' end
end

-- Whether it is meant for another kind of allocation, and so is taken only to fill spare room.
function shapes.is_foreign(offer, shape)
  return shape.placement ~= offer.node.placement
    or (offer.scheduler ~= '' and shape.scheduler ~= '' and shape.scheduler ~= offer.scheduler)
end

-- Defines what every script shares: its arguments, the time, its budget, `refuse` and `commit`.
-- A script is called with the namespace's `meta` key, and with its named arguments as JSON.
local prefix = KEYS[1]:sub(1, -#'meta' - 1)
local args = cjson.decode(ARGV[1])
local ARGV = ARGV
if args.is_bulk_joined then -- There were more than some brokers allow in one command.
  local joined = ARGV[2]
  ARGV = {ARGV[1]}
  for line in joined:gmatch('[^\n]+') do ARGV[#ARGV + 1] = line end
end
local call, floor, min, max = redis.call, math.floor, math.min, math.max
local clock = call('TIME')
local now = clock[1] * 1000 + floor(clock[2] / 1000)

-- Work that can be put off stops when this is spent. A unit is about the cost of moving one job.
local budget = 2000

-- Redis undoes nothing, so a script refuses before its first write.
local function refuse(code, detail)
  return redis.error_reply('REFUSED ' .. code .. ' ' .. (detail or ''))
end

-- Ends every script that writes: what the modules kept in memory goes to the keys.
local function commit()
  queues.flush()
  queues.announce()
  limits.save()
  workflows.save()
  runners.save()
  writes.flush()
end

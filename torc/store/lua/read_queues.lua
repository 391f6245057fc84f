#!lua flags=no-writes
-- Reads one page of the queues of `workflow`, from `cursor`. Returns the next cursor, and for each
-- queue its name, its counts of unfinished and ready jobs, and its head. Refusal: no_workflow.

local id = args.workflow
if not workflows.find(id) then return refuse('no_workflow', id) end

local reply = call('HSCAN', key.unfinished(id), args.cursor, 'COUNT', 1000)
local flat, entries = reply[2], {}
for at = 1, #flat, 2 do
  local name = flat[at]
  local head = call('HGET', key.heads(id), name)
  local ready = head and call('ZCARD', key.queue(id, name)) or 0
  entries[#entries + 1] = {name, flat[at + 1], ready, head or ''}
end
return {reply[1], entries}

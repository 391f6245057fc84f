#!lua flags=allow-oom
-- Keeps track of what the file store of `workflow` holds. The `action` is one of:
--   arrive   Queues `item`, a delivery for the workflow's folder. With a `token`, only if that
--            attempt is still running the job at `index`.
--   collect  Drops `item` from the head of that queue, since it is now in the folder.
--   write    Notes that `runner` is about to run a job in the folder.
--   publish  Makes `item` the snapshot of the folder, if nothing has changed since `version`.
-- `collect` and `write` change the folder, and so drop the snapshot. Returns 1 if it was done.
-- Refusal: no_workflow.

local wf = workflows.find(args.workflow)
if not wf then return refuse('no_workflow', args.workflow) end
local stored, arrivals = key.stored(wf.id), key.arrivals(wf.id)

if args.action == 'arrive' then
  local owner = args.token and call('HGET', key.owners(wf.id), args.index)
  if args.token and not (owner and select(3, attempts.owner(owner)) == args.token) then return 0 end
  if not call('LPOS', arrivals, args.item, 'RANK', -1, 'MAXLEN', 1000) then
    call('RPUSH', arrivals, args.item)
  end
  return 1
elseif args.action == 'publish' then
  if (call('HGET', stored, 'version') or '') ~= args.version then return 0 end
  call('HSET', stored, 'snapshot', args.item)
  return 1
elseif args.action == 'collect' then
  if call('LINDEX', arrivals, 0) ~= args.item then return 0 end
  call('LPOP', arrivals)
else
  call('HSET', stored, 'writer:' .. args.runner, '')
end
call('HDEL', stored, 'snapshot')
call('HSET', stored, 'version', args.receipt)
return 1

#!lua flags=allow-oom
-- Records that the broker has restarted or failed over, unless another client has already. The
-- caller gives the new process's id as `server` or, where it cannot read that, the count of
-- `restarts` that it found.
-- Leases then count anew, and all runners must reassert their attempts.

local server, restarts = unpack(call('HMGET', key.meta(), 'server', 'restarts'))
if args.server then
  if server == args.server then return end
  call('HSET', key.meta(), 'server', args.server)
else
  if tonumber(restarts or 0) ~= args.restarts then return end
  call('HINCRBY', key.meta(), 'restarts', 1)
end
call('HSET', key.meta(), 'restarted_at', now)
call('SUNIONSTORE', key.unheard(), key.active())

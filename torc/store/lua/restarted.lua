#!lua flags=allow-oom
-- Records that the broker has restarted or failed over, if `server` is not the process that had the
-- data before. Leases count anew from now, and every runner has to reassert its attempts.

if call('HGET', key.meta(), 'server') ~= args.server then
  call('HSET', key.meta(), 'server', args.server, 'restarted_at', now)
  call('SUNIONSTORE', key.unheard(), key.active())
end

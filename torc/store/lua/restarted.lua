#!lua flags=allow-oom
-- Notes that `server` is not the process that held the data before. Leases count anew from now,
-- and every runner has to reassert its attempts.

if call('HGET', key.meta(), 'server') ~= args.server then
  call('HSET', key.meta(), 'server', args.server, 'restarted_at', now)
  call('SUNIONSTORE', key.unheard(), key.active())
end

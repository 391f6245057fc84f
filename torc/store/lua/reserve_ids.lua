#!lua flags=allow-oom
-- Reserves `count` ids of a `kind`, and returns the first.

namespace.initialize(args.server)
return call('HINCRBY', key.meta(), 'last:' .. args.kind, args.count) - args.count + 1

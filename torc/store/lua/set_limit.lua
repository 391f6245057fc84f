#!lua
-- Sets the total of limit `name` to `amount`. Without an amount, deletes it.
-- Refusal: in_use.

local limit = limits.load(args.name)
if not args.amount then
  if limit.used > 0 then return refuse('in_use') end
  return call('HDEL', key.limits(), args.name)
end

namespace.initialize(args.server)
limit.total, limit.set_by = args.amount, args.by
limit.changed, limit.has_grown = true, true
commit()

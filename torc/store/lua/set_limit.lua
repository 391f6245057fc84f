#!lua
-- Sets the total of limit `name` to `amount`, plus what is in use if `besides_used`.
-- Without an amount, deletes it. Refusal: in_use.

local limit = limits.load(args.name)
if not args.amount then
  if limit.used > 0 then return refuse('in_use') end
  return call('HDEL', key.limits(), args.name)
end

namespace.found(args.server)
limit.total = args.amount + (args.besides_used and limit.used or 0)
limit.changed, limit.has_grown = true, true
commit()

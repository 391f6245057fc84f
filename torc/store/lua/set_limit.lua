#!lua
-- Sets the total of limit `name` to `amount`. Without an amount, deletes it, and logs its
-- `shown_name`.
-- `source` is 'count' if a followed command gave the amount, and 'failure' if that command failed.
-- Refusal: in_use.

local limit = limits.load(args.name)
if not args.amount then
  if limit.used > 0 then return refuse('in_use') end
  if call('HDEL', key.limits(), args.name) == 1 then
    workflows.log_for_namespace('limit_deleted', {name = args.shown_name})
  end
  return
end

namespace.initialize(args.server)
limit.total, limit.set_by = args.amount, args.by
if args.source ~= 'failure' then limit.followed_at = args.source == 'count' and now or nil end
limit.changed, limit.has_grown = true, true
commit()

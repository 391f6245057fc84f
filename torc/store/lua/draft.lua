#!lua
-- Creates `workflow` as a draft, which nobody sees until a plan publishes it. `author` is a random
-- name for the client that uploads it, and `is_shared` is as in share.lua.
-- Refusal: forgotten, if the id was given out twice.

local wf = workflows.load(args.workflow)
if wf then return wf.record.author ~= args.author and refuse('forgotten') end

namespace.initialize(args.server)
namespace.count_id('workflows', args.workflow)
wf = workflows.draft(args.workflow, args.author)
wf.record.unshared = not args.is_shared or nil
workflows.keep_draft(wf)
commit()

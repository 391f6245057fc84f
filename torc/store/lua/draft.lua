#!lua
-- Creates `workflow` as a draft, which nobody sees until a plan publishes it. `author` is a random
-- name for the client that uploads it. Refusal: forgotten, if the id was given out twice.

local wf = workflows.load(args.workflow)
if wf then return wf.record.author ~= args.author and refuse('forgotten') end

namespace.initialize(args.server)
namespace.count_id('workflows', args.workflow)
workflows.keep_draft(workflows.draft(args.workflow, args.author))
commit()

#!lua
-- Begins `workflow` as a draft, which nobody sees until a plan publishes it.

workflows.keep_draft(workflows.load(args.workflow) or workflows.draft(args.workflow))
commit()

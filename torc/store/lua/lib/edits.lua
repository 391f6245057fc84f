-- Holds and applies an edit of a whole workflow, which may be too large for one script.
--
-- A client stages the edit's steps on a list that nobody reads, and then commits it with one
-- change, which starts a plan. Anyone can finish that plan, so the edit is made whole or not at
-- all. A workflow's `revision` counts the changes that would make a staged edit out of date.

-- For how long the author of a staged edit may be silent before another takes its place, and
-- before its steps are dropped.
local TURN_MILLISECONDS, KEEP_MILLISECONDS = 5000, 10 * 60 * 1000

function edits.count_revision(wf)
  wf.record.revision, wf.changed = (wf.record.revision or 0) + 1, true
end

function edits.is_applying(wf)
  return wf.record.editing
end

function edits.is_outdated(wf, revision)
  return wf.record.plan ~= nil or (wf.record.revision or 0) ~= revision
end

-- How many steps `author` has staged.
function edits.staged(wf, author)
  local editor = wf.record.editor
  return editor and editor.author == author and call('LLEN', key.edit(wf.id)) or 0
end

function edits.is_taken(wf, author)
  local editor = wf.record.editor
  return editor and editor.author ~= author and now < editor.seen_at + TURN_MILLISECONDS
end

function edits.keep(wf, author)
  wf.record.editor, wf.changed = {author = author, seen_at = now}, true
  call('ZADD', key.maintenance(), 'LT', now + KEEP_MILLISECONDS, 'w' .. wf.id)
end

function edits.drop(wf)
  call('UNLINK', key.edit(wf.id))
  wf.record.editor, wf.changed = nil, true
end

-- Notes the end of an edit's plan, and drops the steps of an author that has fallen silent.
-- Returns when to look again, if at all.
function edits.expire(wf)
  if not wf.record.plan then wf.record.editing = nil end
  local editor = wf.record.editor
  if editor and now >= editor.seen_at + KEEP_MILLISECONDS then return edits.drop(wf) end
  return editor and editor.seen_at + KEEP_MILLISECONDS
end

-- `edit` has the `author`, the number of its `steps`, and the `revision` that it was made for.
function edits.can_commit(wf, edit)
  local counts = wf.record.counts
  local is_quiet = edit.despite_running or (counts[RUNNING] or 0) + (counts[AHEAD] or 0) == 0
  return is_quiet and not edits.is_outdated(wf, edit.revision)
    and edits.staged(wf, edit.author) == edit.steps
end

-- One without steps changes only documents, and leaves a finished workflow finished.
function edits.commit(wf, edit)
  if edit.steps == 0 then return edits.count_revision(wf) end
  wf.record.editor, wf.record.editing = nil, true
  plans.adopt(wf, edit.plan)
  maintenance.workflow(wf)
end

local function apply(wf, step)
  writes.flush()
  for _, command in ipairs(step.commands or {}) do call(unpack(command)) end
  if step.added then jobs.count_new(wf, unpack(step.added)) end
  for _, row in ipairs(step.rewritten or {}) do jobs.rewrite(jobs.load(wf, row[1]), row[2]) end
  for _, index in ipairs(step.removed or {}) do jobs.force(jobs.load(wf, index), DELETED) end
  budget = budget - step.cost
end

-- Applies the next steps. True when none is left.
function edits.advance(wf)
  while budget > 0 do
    local text = call('LPOP', key.edit(wf.id))
    if not text then
      wf.record.gated = columns.size(wf, 'gates') > 0 or nil
      return true
    end
    apply(wf, cjson.decode(text))
  end
end

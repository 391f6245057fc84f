#!lua
-- Applies one change to `workflow`, whole or not at all: `swaps` of documents, new `profiles`, rows
-- for `columns` (from ARGV) with their `spans` of ids and their `names`, and `edits` of jobs.
-- It may also store long lists of `inputs`, and commit a `staged_edit` (see lib/edits.lua).
-- An `event` is logged for the namespace.
-- After `adds_calls`, the workflow's end is announced only once its settings have been changed,
-- as its executor does at its own end.
-- Returns the change count of the calling `attempt`, if there is one.
-- Refusals: forgotten (the broker has lost part of a `draft`, or that the ids were reserved, or has
-- restarted since `restarted_at`), undone, no_workflow, raced, editing, outdated, name_taken,
-- not_uninitialized.

local function last_id(span)
  local first_id, length = span:match('(%d+) (%d+)$')
  return first_id + length - 1
end

-- A span that continues the workflow's last one joins it, so that many small additions leave one.
-- A column's first span stays as it is: in format 1, nothing else says which rows a spec made.
local function add_span(id, column, first_id, span)
  local newest = call('LINDEX', key.spans(id), -1) or ''
  local head, first, begins, length = newest:match('^(%d+ ' .. column .. ' (%d+) (%d+) )(%d+)$')
  local index, added = span:match('(%d+) %d+ (%d+)$')
  local continues = head and first + length == tonumber(index) and begins + length == first_id
  if continues and first ~= '0' then
    call('ZREM', key.ids(column), call('RPOP', key.spans(id)))
    first_id, span = begins, head .. (length + added)
  end
  call('ZADD', key.ids(column), first_id, span)
  call('RPUSH', key.spans(id), span)
end

local id = tostring(args.workflow)
local wf = workflows.load(id)
if change_counts.is_caller_ahead(wf) then return refuse('undone') end
if workflows.has_receipt(id, args.receipt) then return change_counts.add(wf) end
if args.draft and not workflows.matches_draft(wf, args.draft) then return refuse('forgotten') end
if args.restarted_at and args.restarted_at ~= namespace.restarted_at() then
  return refuse('forgotten')
end
local is_for_namespace = id == '0' and not (args.columns[1] or args.edits[1])
if not is_for_namespace and (not wf or wf.record.stage == 'deleting') then
  return refuse('no_workflow', id)
end

for _, swap in ipairs(args.swaps) do
  if (call('HGET', key.documents(id), swap.name) or '') ~= swap.old then
    return refuse('raced', swap.name)
  end
end
local changes_rows, staged = args.columns[1] or args.edits[1], args.staged_edit
if changes_rows and edits.is_applying(wf) then return refuse('editing') end
if staged and not edits.can_commit(wf, staged) then return refuse('outdated') end
for _, column in ipairs(args.columns) do
  if columns.size(wf, column.name) ~= column.first then return refuse('outdated') end
end
for _, span in ipairs(args.spans) do
  local ids, last = key.ids(span[1]), last_id(span[3])
  local nearest = call('ZREVRANGEBYSCORE', ids, last, '-inf', 'LIMIT', 0, 1)[1]
  if nearest and last_id(nearest) >= span[2] then return refuse('forgotten') end
end

local names = {}
for at, name in ipairs(args.names) do names[at] = name end
for at, edit in ipairs(args.edits) do
  if columns.get(wf, 'jobs', edit.index) ~= edit.old then return refuse('outdated') end
  local is_guarded = edit.rewires and not edit.in_any_state
  if is_guarded and states.read(wf, edit.index, edit.index) ~= UNINITIALIZED then
    return refuse('not_uninitialized')
  end
  names[#args.names + at] = edit.name
end
if next(names) and (wf.record.named or 0) < columns.size(wf, 'jobs') then
  return refuse('outdated')
end
local new_names = {}
for at, name in pairs(names) do
  if new_names[name] or call('HEXISTS', key.names(id), name) == 1 then
    return refuse('name_taken', at)
  end
  new_names[name] = true
end

workflows.add_receipt(id, args.receipt)
for _, swap in ipairs(args.swaps) do
  if swap.new == '' then
    call('HDEL', key.documents(id), swap.name)
  else
    call('HSET', key.documents(id), swap.name, swap.new)
  end
end
if args.event then workflows.log_for_namespace(unpack(args.event)) end
if not wf then return end

if args.adds_calls then wf.record.awaits_calls = true else workflows.log_edit(wf) end
for _, swap in ipairs(args.swaps) do
  if swap.name == 'settings' then
    wf.record.user, wf.record.max_failures, wf.changed = nil, nil, true
    if wf.record.awaits_calls and not wf.record.canceled then wf.record.finished_at = nil end
    wf.record.awaits_calls = nil
  end
end
for digest, text in pairs(args.profiles) do writes.later('HSET', key.profiles(id), digest, text) end
for digest, text in pairs(args.inputs) do
  writes.later('HSET', key.shared_inputs(id), digest, text)
end
writes.flush()
for _, span in ipairs(args.spans) do
  add_span(id, unpack(span))
  namespace.count_id(span[1], last_id(span[3]))
end

local from, added = 2, {}
for _, column in ipairs(args.columns) do
  columns.push(wf, column.name, column.first, from, column.count)
  from, added[column.name], wf.changed = from + column.count, column, true
end
if added.gates then wf.record.gated = true end
if added.jobs then
  local first, count = added.jobs.first, added.jobs.count
  jobs.count_new(wf, first, count, args.rows_by_profile)
  for at, name in ipairs(args.names) do
    writes.later('HSET', key.names(id), name, first + at - 1)
  end
  if args.names[1] then wf.record.named = first + count end
  if wf.record.started or wf.record.canceled then
    jobs.each(wf, first, first + count - 1, UNINITIALIZED, jobs.admit)
    local row, last = added.gates and added.gates.first, columns.size(wf, 'gates') - 1
    while row and row <= last do
      gates.arm_rows(wf, row, columns.page_end(row, last))
      row = columns.page_end(row, last) + 1
    end
    gates.resolve(wf)
  end
end

local unarmed = {}
for _, edit in ipairs(args.edits) do
  local job = jobs.load(wf, edit.index)
  jobs.rewrite(job, edit.new)
  if edit.rewires and job.state == BLOCKED then
    unarmed[jobs.from_row(wf, job.index, job.state, edit.new).barrier] = true
  end
  if edit.name then
    call('HDEL', key.names(id), edit.old_name)
    call('HSET', key.names(id), edit.name, edit.index)
  end
end
for barrier in pairs(unarmed) do gates.arm(wf, barrier) end
gates.resolve(wf)
if args.edits[1] then workflows.log(wf, 'jobs_edited', '{"count":' .. #args.edits .. '}') end

if changes_rows then edits.count_revision(wf) end
if staged then edits.commit(wf, staged) end

if wf.record.stage == 'draft' then
  wf.record.steps = wf.record.steps + 1
  workflows.keep_draft(wf)
end
commit()
return change_counts.add(wf)

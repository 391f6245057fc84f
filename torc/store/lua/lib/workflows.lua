-- Loads and saves a workflow's record, and logs its events. The record is loaded once in a script,
-- and saved at its end if it `changed`.

local KEPT_EVENTS, KEPT_RECEIPTS = 10000, 256
local DRAFT_MILLISECONDS = 10 * 60 * 1000
local loaded = {}

local function open(id, record)
  loaded[id] = {
    id = id, record = record, profiles = {}, queues = {}, moves = {}, due = {},
    unfinished_deltas = {}, by = args.by or (record.plan and record.plan_by),
  }
  return loaded[id]
end

-- In any stage: draft, open or deleting.
function workflows.load(id)
  id = tostring(id)
  if loaded[id] == nil then
    local text = call('GET', key.workflow(id))
    loaded[id] = text and open(id, cjson.decode(text))
  end
  return loaded[id]
end

function workflows.find(id)
  local wf = workflows.load(id)
  return wf and wf.record.stage == 'open' and wf
end

function workflows.draft(id, author)
  local counts = {[UNINITIALIZED] = 0}
  return open(tostring(id), {
    stage = 'draft', run = 1, counts = counts, exec_seconds = 0, created_at = now,
    author = author, steps = 0,
  })
end

-- A broker that restarts during an upload may lack some of its steps, or give the id to another.
-- `draft` has the author and the number of changes that it has made, if that matters.
function workflows.matches_draft(wf, draft)
  return wf and wf.record.author == draft.author
    and wf.record.steps == (draft.steps or wf.record.steps)
end

-- A draft whose client falls silent is deleted.
function workflows.keep_draft(wf)
  wf.changed = true
  namespace.schedule('w' .. wf.id, now + DRAFT_MILLISECONDS)
end

workflows.USER_NUMBERS = 0x100000 -- With a priority, it must fit the 53 bits of a score.

-- A number that stands for the workflow's owner.
function workflows.user(wf)
  if not wf.record.user then
    local name = cjson.decode(call('HGET', key.documents(wf.id), 'settings') or '{}').user or ''
    wf.record.user, wf.changed = tonumber(redis.sha1hex(name):sub(1, 5), 16), true
  end
  return wf.record.user
end

function workflows.unfinished(wf)
  local total = 0
  for state, count in pairs(wf.record.counts) do
    if IS_UNFINISHED[state] then total = total + count end
  end
  return total
end

function workflows.is_over(wf)
  return not wf or wf.record.finished_at ~= nil
end

-- Claims carry `versions`, by which a runner knows that its copies of rows are out of date.
-- They are times, which a broker that has forgotten an edit does not give out again.
function workflows.note_edited(wf, column)
  local files, user_data = (wf.record.versions or '0 0'):match('(%d+) (%d+)')
  if column == 'files' then files = max(now, files + 1) end
  if column == 'user_data' then user_data = max(now, user_data + 1) end
  wf.record.versions, wf.changed = files .. ' ' .. user_data, true
end

function workflows.has_receipt(id, receipt)
  return call('LPOS', key.receipts(id), receipt) ~= false
end

function workflows.add_receipt(id, receipt)
  call('LPUSH', key.receipts(id), receipt)
  call('LTRIM', key.receipts(id), 0, KEPT_RECEIPTS - 1)
end

local function append_event(wf, kind, content)
  local fields = wf.by and {kind, content, 'by', wf.by} or {kind, content}
  call('XADD', key.events(wf.id), 'MAXLEN', '~', KEPT_EVENTS, '*', unpack(fields))
end

local function log_moves(wf)
  states.flush(wf)
  if wf.moves[1] then append_event(wf, 'job', table.concat(wf.moves, ' ')) end
  wf.moves = {}
end

function workflows.log(wf, kind, content)
  log_moves(wf)
  append_event(wf, kind, content or '{}')
end

-- Logs under workflow 0 what no workflow's events could keep: a delete, or a change of users.
function workflows.log_for_namespace(kind, data)
  append_event({id = 0, by = args.by}, kind, cjson.encode(data))
end

-- Logs which `parts` of the workflow a user has changed, in the scripts that are told so.
function workflows.log_edit(wf)
  if args.parts and wf.record.stage == 'open' then
    workflows.log(wf, 'workflow_edited', cjson.encode({parts = args.parts}))
  end
end

local function note_end(wf)
  local record = wf.record
  if record.plan or not (record.canceled or workflows.unfinished(wf) == 0) then
    record.finished_at = nil
  elseif not record.finished_at then
    record.finished_at = now
    if record.active_since then
      record.active_ms = (record.active_ms or 0) + now - record.active_since
      record.active_since = nil
    end
    if record.has_cutoffs and (record.counts[CANCELED] or 0) == 0 then cutoffs.forget(wf) end
    if record.awaits_calls and not record.canceled then return end -- More may come at any moment.
    -- A new workflow that has yet to get its jobs has not run to an end.
    if record.started or record.canceled or columns.size(wf, 'jobs') > 0 then
      workflows.log(wf, record.canceled and 'workflow_canceled' or 'workflow_completed')
    end
    call('PUBLISH', key.workflow_channel(wf.id), '')
  end
end

local function save_unfinished_counts(wf)
  local name = key.unfinished(wf.id)
  for queue, change in pairs(wf.unfinished_deltas) do
    if change ~= 0 and call('HINCRBY', name, queue, change) == 0 then call('HDEL', name, queue) end
  end
end

function workflows.save()
  for id, wf in pairs(loaded) do
    if wf and wf.changed then
      if wf.record.stage == 'open' then
        gates.put_off(wf)
        log_moves(wf)
        note_end(wf)
      end
      save_unfinished_counts(wf)
      call('SET', key.workflow(id), cjson.encode(wf.record))
    end
  end
end

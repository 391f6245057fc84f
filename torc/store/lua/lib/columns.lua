-- Reads and writes columns: a workflow's numbered rows, which are kept in short lists called pages.

local function page_of(wf, column, index)
  return key.page(wf.id, column, floor(index / PAGE_ROWS))
end

function columns.size(wf, column)
  return tonumber(call('HGET', key.sizes(wf.id), column) or 0)
end

function columns.get(wf, column, index)
  return call('LINDEX', page_of(wf, column, index), index % PAGE_ROWS)
end

function columns.set(wf, column, index, row)
  call('LSET', page_of(wf, column, index), index % PAGE_ROWS, row)
end

-- The last index up to `last` that shares a page with `first`.
function columns.page_end(first, last)
  return min(last, first - first % PAGE_ROWS + PAGE_ROWS - 1)
end

-- `first` and `last` must share a page.
function columns.slice(wf, column, first, last)
  return call('LRANGE', page_of(wf, column, first), first % PAGE_ROWS, last % PAGE_ROWS)
end

-- Adds `count` rows from ARGV, starting at position `from`, to a column that has `size` rows.
function columns.push(wf, column, size, from, count)
  local index, last = size, size + count - 1
  while index <= last do
    local page_end = columns.page_end(index, last)
    local shift = from - size
    call('RPUSH', page_of(wf, column, index), unpack(ARGV, index + shift, page_end + shift))
    index = page_end + 1
  end
  call('HSET', key.sizes(wf.id), column, size + count)
end

-- Iterates over the first and last of each range in a text like '3-7,9'.
function columns.ranges(text)
  local next_range = text:gmatch('(%d+)%-?(%d*)')
  return function()
    local first, last = next_range()
    if first then return tonumber(first), tonumber(last) or tonumber(first) end
  end
end

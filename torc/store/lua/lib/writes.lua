-- Gathers writes to one key into one command, which costs far less than one for each job.

local MOST_ARGUMENTS = 3990 -- ElastiCache Serverless allows 3,999, and `unpack` about 8,000.
local pending = {}

-- Call this before reading a key that may have writes pending.
function writes.flush_key(name)
  local batch = pending[name]
  if batch then
    pending[name] = nil
    call(unpack(batch))
  end
end

function writes.later(command, name, first, second)
  local batch = pending[name]
  local length = batch and #batch
  if batch and batch[1] == command and length < MOST_ARGUMENTS then
    batch[length + 1], batch[length + 2] = first, second
  else
    writes.flush_key(name)
    pending[name] = {command, name, first, second}
  end
end

function writes.flush()
  for _, batch in pairs(pending) do call(unpack(batch)) end
  pending = {}
end

-- Tracks the attempts whose files are under way. Each has the JSON of `Transfer` in transfers.py.

-- What the attempt is waiting for: 'inputs', 'outputs', 'logs' or nil.
function transfers.files(runner, token)
  local text = runner.state.has_transfers and call('HGET', key.transfers(runner.id), token)
  return text and cjson.decode(text).files or nil
end

-- Whether its command has ended, so that it has given up its room and its licences.
function transfers.has_ended(runner, token)
  local files = transfers.files(runner, token)
  return files ~= nil and files ~= 'inputs'
end

function transfers.forget(runner, token)
  if runner.state.has_transfers then call('HDEL', key.transfers(runner.id), token) end
end

-- Until when the attempt of a runner that has ended waits for a successor to send its outputs.
function transfers.kept_until(runner, token)
  local state, lease = runner.state, runner.offer.lease
  local may_return = lease and (state.status == 'dead' or state.status == 'left')
  local is_wanted = not (state.stops and state.stops[token])
  if may_return and is_wanted and transfers.files(runner, token) == 'outputs' then
    return now < state.ended_at + lease and state.ended_at + lease
  end
end

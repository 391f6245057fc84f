#!lua flags=allow-oom
-- Records how far the files of attempts of `runner` have come. Each of `notes` is a token and the
-- JSON of a `Transfer`, or '' for none. An attempt whose command has ended gives up its room.
-- Refusal: rejoin.

local runner = runners.trusted_caller()
if not runner then return refuse('rejoin') end

runner.state.has_transfers, runner.changed = true, true
for _, note in ipairs(args.notes) do
  local token, text = unpack(note)
  local attempt = attempts.load(runner, {token})[1]
  if attempt then
    if attempt.is_ahead then attempts.start(runner, attempt) end
    local had_ended = transfers.has_ended(runner, token)
    if text ~= '' and not (had_ended and cjson.decode(text).files == 'inputs') then
      call('HSET', key.transfers(runner.id), token, text)
      if not had_ended and transfers.has_ended(runner, token) then attempts.free(runner, attempt) end
    elseif not had_ended then
      transfers.forget(runner, token)
    end
  end
end
commit()

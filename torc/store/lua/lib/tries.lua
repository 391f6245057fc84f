-- Counts the attempts, retries, losses and overruns of a job since its last reset. Nothing is
-- stored until an attempt has failed.

function tries.parse(text)
  if not text then return {attempt = 1, retries = 0, losses = 0, overruns = 0} end
  return cjson.decode(text)
end

function tries.load(wf, index)
  writes.flush_key(key.tries(wf.id))
  return tries.parse(call('HGET', key.tries(wf.id), index))
end

function tries.save(wf, index, tried)
  writes.later('HSET', key.tries(wf.id), index, cjson.encode(tried))
end

#!lua flags=allow-oom
-- Extends the lease of `runner`, and returns the tokens that it is asked to stop. Refusal: rejoin.

local runner = runners.trusted_caller()
if not runner then return refuse('rejoin') end
runners.renew(runner)
commit()
return runners.stop_tokens(runner)

#!/bin/sh
# Starts Redis as torc needs it, with its data in the working folder. Arguments go to Redis.
# The password is the one that redis-cli reads too. Redis gets only its hash, and on stdin.
set -eu
: "${REDISCLI_AUTH:?must hold the password}"
hash=$(printf %s "$REDISCLI_AUTH" | sha256sum | cut -d ' ' -f 1)
exec redis-server - "$@" <<CONFIG
user default on #$hash ~* &* +@all
appendonly yes
save ""
maxmemory-policy noeviction
CONFIG

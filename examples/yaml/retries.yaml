# A job that fails twice with exit code 75, and succeeds on its third attempt.
#
#   torc run examples/yaml/retries.yaml
name: retries
description: Retry a temporary failure, waiting longer each time

failure_handlers:
  - name: patient
    rules:
      - exit_codes: [75]
        max_retries: 3
        delay: 0.2s
        backoff: 2
        recovery_script: echo cleaned up >> retries.log

jobs:
  - name: fetch
    failure_handler: patient
    timeout: 1m
    command: |
      echo "attempt $TORC_ATTEMPT_ID" >> retries.log
      [ "$TORC_ATTEMPT_ID" -ge 3 ] || exit 75

  - name: report
    command: cat retries.log
    depends_on: [fetch]

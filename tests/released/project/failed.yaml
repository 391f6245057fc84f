name: failed
failure_handlers:
  - {name: once_more, rules: [{match_all_exit_codes: true, max_retries: 1}]}
jobs:
  - {name: good, command: sh note && echo good}
  - name: bad
    command: sh note && echo run $TORC_RUN_ID attempt $TORC_ATTEMPT_ID && test -n "$MENDED"
    failure_handler: once_more
    depends_on: [good]
  - {name: after, command: sh note, depends_on: [bad]}

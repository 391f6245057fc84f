name: running
jobs:
  - {name: before, command: sh note}
  - name: long
    command: sh note && echo started && until test -e go -o -n "$MENDED"; do sleep 0.2; done
    limits: {seat: 1}
    depends_on: [before]
  - {name: later, command: sh note, limits: {seat: 1}, depends_on: [long]}

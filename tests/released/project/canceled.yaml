name: canceled
jobs:
  - {name: one, command: sh note}
  - {name: two, command: sh note, depends_on: [one]}

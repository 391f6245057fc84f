# More jobs than a page of a column holds, behind one that needs a label and a limit.
name: waiting
jobs:
  - {name: first, command: sh note, labels: [windows, gpu], limits: {licence: 2}}
  - {name: "part_{i}", command: "true", parameters: {i: "1:300"}, depends_on: [first]}
  - {name: last, command: sh note, depends_on_regexes: ["^part_"]}

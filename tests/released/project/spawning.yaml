name: spawning
jobs:
  - {name: decide_0, command: python decide.py}

runner:
  defaults: {memory: 512M}
  resource_classes:
    sim: {cores: 2, memory: 3G}

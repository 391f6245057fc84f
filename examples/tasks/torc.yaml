task_libraries: [lib/hdl.yaml]

runner:
  resource_classes:
    large: {cores: 8, memory: 32G}

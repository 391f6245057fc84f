# Compile a counter and its test bench with Icarus Verilog, then simulate them.
#
#   cd examples/hdl
#   torc run flow.yaml                # a local runner ignores the tags
#   torc run flow.yaml --runner slurm # or lsf: the tags size the allocations
#
# torc.yaml names the library that defines hdl.Compile and hdl.Simulate, and the class `large`.
tasks:
  - name: build
    uses: hdl.Compile
    tags:
      - std.ResourceTag: {cores: 2, memory: 1G}

  - name: count_to_300
    uses: hdl.Simulate
    needs: [build]
    with:
      image: ../build/sim.vvp
      plusargs: +cycles=300
    tags:
      - std.ResourceTag: {resource_class: large, walltime: "0:10"}

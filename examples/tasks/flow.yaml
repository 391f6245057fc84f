# Compile the counter in ../hdl with Icarus Verilog, then simulate it. This needs no DV Flow.
#
#   cd examples/tasks
#   torc run flow.yaml                # a local runner ignores the tags
#   torc run flow.yaml --runner slurm # or lsf: the tags size the allocations
#
# torc.yaml names the library that defines hdl.Compile and hdl.Simulate, and the class `large`.
tasks:
  - name: build
    uses: hdl.Compile
    with:
      sources: ['"${{ srcdir }}"/../hdl/*.v']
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

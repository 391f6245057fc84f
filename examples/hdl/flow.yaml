# A DV Flow project: compile a counter with Icarus Verilog, and simulate it for several lengths.
#
#   pip install 'torc-dispatch[dvflow]' dv-flow-libhdlsim
#   torc limits set sim-licence 2
#   dfm run --runner torc regress                             # on this machine
#   dfm run --runner torc --runner-opt runner=slurm regress   # or lsf: the tags size the workers
#
# .dfm/config.yaml defines the class `sim`. docs/dv-flow.md explains the rest.
package:
  name: counter

  tasks:
    - name: sources
      uses: std.FileSet
      with: {type: verilogSource, include: "*.v"}

    - name: build
      uses: hdlsim.ivl.SimImage
      needs: [sources]
      with: {top: [counter_test]}
      tags:
        - std.ResourceTag: {cores: 4, memory: 2G}

    - root: regress
      needs: [build]
      strategy:
        matrix:
          cycles: [1, 10, 255, 256, 300, 100000]
      tags:
        - std.ResourceTag: {resource_class: sim, walltime: "0:10"}
        - torc.Limits: {limits: {sim-licence: 1}}
        - torc.Timeout: {timeout: 5m}
      body:
        - name: sim
          uses: hdlsim.ivl.SimRun
          with: {plusargs: ["cycles=${{ matrix.cycles }}"]}

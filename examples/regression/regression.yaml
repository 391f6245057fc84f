# 20 tests by 10 random seeds on Icarus Verilog. First run `torc limits set simulator 4`.
name: fifo
max_failures: 50%
files:
  - {name: design, path: fifo.v}
  - {name: bench, path: fifo_test.v}
  - {name: image, path: fifo.vvp}
jobs:
  - name: compile
    command: iverilog -g2012 -o ${files.output.image} ${files.input.design} ${files.input.bench}
  - name: w{write}_r{read}_{seed}
    command: >-
      vvp -n ${files.input.image} +write={write} +read={read} +seed={seed}
      ${WAVES:++waves=$TORC_JOB_NAME.vcd}
    parameters:
      write: [10, 30, 50, 70, 90]
      read: [20, 40, 60, 80]
      seed: random:10
    limits: {simulator: 1}
    timeout: 10m
    fail_if: ^UVM_(ERROR|FATAL) @
    pass_if: ^TEST PASSED$
  - name: report
    command: torc failures $TORC_WORKFLOW_ID > failures.txt
    depends_on_regexes: ^w
    cancel_on_blocking_job_failure: false

package:
  name: torc
  desc: Tags for tasks that run under `dfm run --runner torc`. Other runners ignore them.

  tasks:
    - export: Sweep
      doc: >-
        A matrix whose axes may also be written as the parameters of a torc spec,
        such as `1:100`, `@tests.txt` or `random:10`. It works under every runner.
      elaborate: torc.plugins.dvflow.sweep:elaborate

  types:
    - name: Labels
      uses: std.Tag
      doc: Sends the task to a daemon that has all of these labels.
      with:
        labels: {type: list, value: []}

    - name: Limits
      uses: std.Tag
      doc: How many of each counted limit, such as a licence, the task holds while it runs.
      with:
        limits: {type: map, value: {}}

    - name: Timeout
      uses: std.Tag
      doc: Stops and fails the task after this long, such as `90s` or `2h`.
      with:
        timeout: {type: str, value: ""}

    - name: Retries
      uses: std.Tag
      doc: How many more times the task is tried if it fails.
      with:
        retries: {type: int, value: 0}

    - name: Output
      uses: std.Tag
      doc: Fails the task if a line matches any of `fail_if`, or none matches one of `pass_if`.
      with:
        fail_if: {type: list, value: []}
        pass_if: {type: list, value: []}

    - name: AfterFailures
      uses: std.Tag
      doc: Lets the task run after `max_failures` has been reached, as a report should.

    - name: InProcess
      uses: std.Tag
      doc: >-
        Keeps a Python task's own code in the dfm process, where it can reach the graph.
        Each command that it runs is still a job.

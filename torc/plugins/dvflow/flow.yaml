package:
  name: torc
  desc: Tags for tasks that run under `dfm run --runner torc`. Other runners ignore them.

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

    - name: InProcess
      uses: std.Tag
      doc: >-
        Keeps a Python task's own code in the dfm process, where it can reach the graph.
        Each command that it runs is still a job.

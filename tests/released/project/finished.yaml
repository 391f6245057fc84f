name: finished
execution_config: {stdio: {mode: packed}}
resource_monitor: {jobs: {enabled: true, granularity: time_series}}
files:
  - {name: text, path: text.txt}
  - {name: upper, path: upper.txt}
user_data:
  - {name: greeting, data: hello}
jobs:
  - name: shout
    command: sh note && tr a-z A-Z < ${files.input.text} | tee ${files.output.upper}
  - name: count
    command: sh note && wc -c < ${files.input.upper} && echo counted >&2
  - name: greet
    command: sh note && echo greeted
    input_user_data: [greeting]

rule_files: [../../deploy/monitoring/alerts.yml]
evaluation_interval: 1m

tests:
  - name: all is well, though a busy queue is old and a few jobs fail
    interval: 1m
    input_series:
      - {series: 'up{job="torc"}', values: 1x30}
      - {series: torc_broker_up, values: 1x20 0 1x8}
      - {series: 'torc_ready_jobs{labels="a"}', values: 900-10x30}
      - {series: 'torc_stranded_jobs{labels="a"}', values: 0x24 5x5}
      - {series: 'torc_oldest_ready_job_age_seconds{labels="a"}', values: 90000+60x30}
      - {series: 'torc_runners{state="benched"}', values: 0x30}
      - {series: 'torc_jobs_finished_total{status="completed"}', values: 0+9x30}
      - {series: 'torc_jobs_finished_total{status="failed"}', values: 0+1x30}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[30m])
        eval_time: 30m
        exp_samples: []

  - name: all is wrong
    interval: 1m
    input_series:
      - {series: 'up{job="torc"}', values: 0x30}
      - {series: torc_broker_up, values: 0x30}
      - {series: 'torc_ready_jobs{labels="a"}', values: 900x30}
      - {series: 'torc_stranded_jobs{labels="a"}', values: 0x30}
      - {series: 'torc_stranded_jobs{labels="b"}', values: 5x30}
      - {series: 'torc_oldest_ready_job_age_seconds{labels="a"}', values: 90000+60x30}
      - {series: 'torc_runners{state="benched"}', values: 1x30}
      - {series: 'torc_jobs_finished_total{status="completed"}', values: 0+2x30}
      - {series: 'torc_jobs_finished_total{status="failed"}', values: 0+1x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="TorcBrokerDown"}', value: 1}
          - {labels: '{alertname="TorcDashboardDown"}', value: 1}
          - {labels: '{alertname="TorcJobsFailing"}', value: 1}
          - {labels: '{alertname="TorcJobsStranded"}', value: 1}
          - {labels: '{alertname="TorcQueueStalled"}', value: 1}
          - {labels: '{alertname="TorcRunnerBenched"}', value: 1}

groups:
  - name: torc
    rules:
      - alert: TorcDashboardDown
        expr: up{job="torc"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Prometheus cannot scrape {{ $labels.instance }}, so no other torc alert can fire.

      - alert: TorcBrokerDown
        expr: torc_broker_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The broker does not answer, and no job can start. Run `torc doctor`.

      - alert: TorcJobsStranded
        expr: torc_stranded_jobs > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No runner can take {{ $value }} ready job(s) with labels '{{ $labels.labels }}'. `torc top` says why.

      # A queue that never empties is old however fast it moves, so this also asks that none moved.
      - alert: TorcQueueStalled
        expr: >-
          torc_oldest_ready_job_age_seconds > 6 * 3600
          and changes(torc_ready_jobs[6h]) == 0
          and torc_stranded_jobs == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The ready jobs with labels '{{ $labels.labels }}' have not moved for six hours.

      - alert: TorcRunnerBenched
        expr: torc_runners{state="benched"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A runner has stopped claiming, as it does when its disk is full. `torc top` says why.

      - alert: TorcJobsFailing
        expr: >-
          sum without (status) (increase(torc_jobs_finished_total{status=~"failed|terminated"}[15m])) >= 5
          and
          sum without (status) (increase(torc_jobs_finished_total{status=~"failed|terminated"}[15m]))
          / sum without (status) (increase(torc_jobs_finished_total{status!="canceled"}[15m])) > 0.2
        labels: {severity: warning}
        annotations:
          summary: More than a fifth of the jobs that ended in the last 15 minutes failed.

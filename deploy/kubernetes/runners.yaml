# Runners are Jobs that leave when idle. A Deployment that shrank with the queue would stop runners
# in the middle of their work. For a labeled pool, copy this with --label and the query's labels.
apiVersion: keda.sh/v1alpha1
kind: ScaledJob
metadata:
  name: runner
spec:
  pollingInterval: 30
  maxReplicaCount: 20
  successfulJobsHistoryLimit: 3
  failedJobsHistoryLimit: 3
  rollout:
    strategy: gradual  # A change here leaves busy runners alone.
  scalingStrategy:
    strategy: accurate  # The metric leaves out running jobs.
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.torc.svc:9090
        query: sum(torc_ready_jobs{labels=""})
        threshold: "2"  # Ready jobs for each new runner.
  jobTargetRef:
    backoffLimit: 0
    template:
      metadata:
        labels: {app: runner}
      spec:
        restartPolicy: Never
        terminationGracePeriodSeconds: 90
        shareProcessNamespace: true  # The pause process reaps orphans.
        automountServiceAccountToken: false
        securityContext:
          runAsNonRoot: true
          seccompProfile: {type: RuntimeDefault}
        containers:
          - name: runner
            image: torc
            command: [torc, run, --persistent, --workdir, ., --idle-timeout, "120"]
            env:
              - {name: TORC_API_URL, value: "redis://broker:6379"}
              - name: TORC_PASSWORD
                valueFrom:
                  secretKeyRef: {name: torc, key: TORC_PASSWORD}
            resources:
              limits: {cpu: "2", memory: 4Gi}
            securityContext:
              allowPrivilegeEscalation: false
              capabilities: {drop: [ALL]}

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
        threshold: "1"  # Ready jobs for each new runner.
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
          fsGroup: 10001
          fsGroupChangePolicy: OnRootMismatch
          seccompProfile: {type: RuntimeDefault}
        volumes:
          - name: work
            persistentVolumeClaim: {claimName: work}
        containers:
          - name: runner
            image: torc
            # One job at a time: since 1.28, Kubernetes kills all of a container's processes when
            # one runs out of memory, which would take the other jobs with it.
            command: [torc, run, --persistent, --workdir, ., --idle-timeout, "120",
                      --max-parallel-jobs, "1", --num-cpus, "2", --memory-gb, "4"]
            env:
              - {name: TORC_API_URL, value: "redis://broker:6379"}
              - name: TORC_PASSWORD
                valueFrom:
                  secretKeyRef: {name: torc, key: TORC_PASSWORD}
            resources:
              # More than the runner offers, so that it can stop a job before the kernel stops both.
              limits: {cpu: "2", memory: 5Gi}
            volumeMounts:
              - {name: work, mountPath: /work}
            securityContext:
              allowPrivilegeEscalation: false
              capabilities: {drop: [ALL]}

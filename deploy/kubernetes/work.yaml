# Jobs' outputs and logs, which must outlive the runners' pods. Set storageClassName if the default
# class cannot be mounted on several nodes.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: work
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 100Gi}

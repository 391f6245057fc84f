apiVersion: apps/v1
kind: Deployment
metadata:
  name: supervisor
spec:
  selector:
    matchLabels: {app: supervisor}
  template:
    metadata:
      labels: {app: supervisor}
    spec:
      containers:
        - name: supervisor
          image: torc
          command: [torc-supervisor]
          env:
            - {name: TORC_API_URL, value: "redis://broker:6379"}
            - name: TORC_PASSWORD
              valueFrom:
                secretKeyRef: {name: torc, key: TORC_PASSWORD}
          readinessProbe:
            exec:
              command: [torc, ping]
            periodSeconds: 30
            timeoutSeconds: 10
          resources:
            requests: {cpu: 50m, memory: 128Mi}

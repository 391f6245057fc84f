apiVersion: v1
kind: Service
metadata:
  name: dashboard
spec:
  selector: {app: dashboard}
  ports:
    - {name: http, port: 8090}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dashboard
spec:
  selector:
    matchLabels: {app: dashboard}
  template:
    metadata:
      labels: {app: dashboard}
    spec:
      containers:
        - name: dashboard
          image: torc
          command: [torc, dashboard, --host, 0.0.0.0, --port, "8090"]
          env:
            - {name: TORC_API_URL, value: "redis://broker:6379"}
            - name: TORC_PASSWORD
              valueFrom:
                secretKeyRef: {name: torc, key: TORC_PASSWORD}
            - name: TORC_DASHBOARD_TOKEN
              valueFrom:
                secretKeyRef: {name: torc, key: TORC_DASHBOARD_TOKEN}
          ports:
            - containerPort: 8090
          readinessProbe:
            httpGet: {path: /healthz, port: 8090}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          volumeMounts:
            - {name: work, mountPath: /work}  # To read the logs of runners that have left.
      volumes:
        - name: work
          persistentVolumeClaim: {claimName: work}

apiVersion: 1
providers:
  - name: torc
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards

# For the compose file's `monitoring` profile. Elsewhere, change the target and the token's file.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: torc
    authorization:
      credentials_file: /run/secrets/dashboard_token
    static_configs:
      - targets: ["dashboard:8090"]

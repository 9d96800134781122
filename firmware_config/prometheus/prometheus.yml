# Prometheus beside `deglare metrics`. To add it to your own, copy the job and the rule file.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: deglare
    static_configs:
      - targets: ["127.0.0.1:9746"]

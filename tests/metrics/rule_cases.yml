rule_files: [../../firmware_config/prometheus/alerts.yml]
evaluation_interval: 5m

tests:
  # Each kiosk takes 10 captures in 5 minutes. After three hours, half of those at `worse` need a retake.
  - interval: 5m
    input_series:
      - {series: 'deglare_captures_total{kiosk="worse",verdict="ok"}', values: 0+9x36 329+5x18}
      - {series: 'deglare_captures_total{kiosk="worse",verdict="retake"}', values: 0+1x36 41+5x18}
      - {series: 'deglare_captures_total{kiosk="steady",verdict="ok"}', values: 0+7x55}
      - {series: 'deglare_captures_total{kiosk="steady",verdict="retake"}', values: 0+3x55}
    alert_rule_test:
      - {eval_time: 3h, alertname: DeglareRetakesRising, exp_alerts: []}
      - eval_time: 4h
        alertname: DeglareRetakesRising
        exp_alerts:
          - exp_labels: {kiosk: worse, severity: warning}
            exp_annotations:
              summary: Retakes are rising at worse. Check its focus, its lights and the platen.

  # Without a broker there is one alert, and not one for each kiosk.
  - interval: 5m
    input_series:
      - {series: 'deglare_broker_up{instance="a"}', values: 0x3}
      - {series: 'deglare_up{instance="a",kiosk="k1"}', values: 0x3}
    alert_rule_test:
      - {eval_time: 10m, alertname: DeglareKioskOffline, exp_alerts: []}
      - eval_time: 10m
        alertname: DeglareMetricsBlind
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: deglare metrics has stopped or has lost its broker, so no kiosk is being watched.

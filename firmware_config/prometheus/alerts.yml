groups:
  - name: deglare
    rules:
      - alert: DeglareMetricsBlind
        expr: up{job="deglare"} == 0 or deglare_broker_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: deglare metrics has stopped or has lost its broker, so no kiosk is being watched.

      - alert: DeglareKioskOffline
        expr: deglare_up == 0 and on (instance) deglare_broker_up == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kiosk }} is offline. Check its power and its link."

      - alert: DeglareDeliveriesOverdue
        expr: deglare_fault{code="overdue"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kiosk }} holds captures that a subscriber has not fetched. Start that subscriber."

      - alert: DeglareCapturesLost
        expr: sum by (kiosk) (increase(deglare_losses_total{event!="unacknowledged"}[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kiosk }} has lost captures in the last hour. Its log names them."

      - alert: DeglareFault
        expr: deglare_fault{code!="overdue"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kiosk }} has the fault {{ $labels.code }}. deglare view shows its cure."

      # At least five retakes, over a fifth of the hour's captures, and twice the share of the day before.
      - alert: DeglareRetakesRising
        expr: |
          kiosk:deglare_retakes:share1h > 0.2
          and sum by (kiosk) (increase(deglare_captures_total{verdict="retake"}[1h])) >= 5
          unless kiosk:deglare_retakes:share1h <= 2 * (
            sum by (kiosk) (increase(deglare_captures_total{verdict="retake"}[1d] offset 1h))
            / sum by (kiosk) (increase(deglare_captures_total[1d] offset 1h))
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Retakes are rising at {{ $labels.kiosk }}. Check its focus, its lights and the platen."

      - record: kiosk:deglare_retakes:share1h
        expr: |
          sum by (kiosk) (increase(deglare_captures_total{verdict="retake"}[1h]))
          / sum by (kiosk) (increase(deglare_captures_total[1h]))

      - alert: DeglareHot
        expr: deglare_temperature_celsius{zone!="camera"} > 90 or deglare_temperature_celsius{zone="camera"} > 70
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.zone }} of {{ $labels.kiosk }} is hot. Check the fan and the vents."

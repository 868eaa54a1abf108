# Example alerts. They expect the scrape job to be called stream-nb; the thresholds are starting points.
groups:
  - name: stream-nb
    rules:
      - alert: StreamNbDown
        expr: up{job="stream-nb"} == 0
        for: 2m
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      - alert: StreamNbNotReady
        expr: stream_nb_ready == 0
        for: 5m
        annotations:
          summary: "{{ $labels.instance }} is not working: its /readyz says why"

      - alert: StreamNbFallingBehind
        expr: sum by (group) (stream_nb_lag_records) > 10000 and sum by (group) (deriv(stream_nb_lag_records[10m])) >= 0
        for: 10m
        annotations:
          summary: "{{ $labels.group }} is behind and not catching up: add processes"

      - alert: StreamNbDeadLetters
        expr: >
          sum by (group) (rate(stream_nb_dead_letters_total[5m]))
          > 0.1 * sum by (group) (rate(stream_nb_records_total[5m]))
        for: 5m
        annotations:
          summary: "Over a tenth of what {{ $labels.group }} reads is dead letters: see stream-nb status"

      - alert: StreamNbStartingOver
        expr: increase(stream_nb_interruptions_total[15m]) > 5
        annotations:
          summary: "{{ $labels.instance }} keeps starting over: see its log"

      - alert: StreamNbDrift
        expr: max by (model) (stream_nb_drift_alarms) > 0
        annotations:
          summary: "What {{ $labels.model }} learns from has drifted: see the dashboard"

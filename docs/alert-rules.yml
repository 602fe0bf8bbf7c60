# Example rules for Prometheus, for a job called streamrnn. operations.md describes the series.
groups:
  - name: streamrnn
    rules:
      - alert: StreamrnnIncident
        expr: streamrnn_open_incidents > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.key }} has an open incident"
          description: "See http://{{ $labels.instance }}/?q={{ $labels.key | urlquery }}"
      - alert: StreamrnnDown
        expr: up{job="streamrnn"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer, so nothing is being watched"
      - alert: StreamrnnStalled
        expr: streamrnn_stalled == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.part }} of {{ $labels.instance }} has stalled"
      - alert: StreamrnnLagging
        expr: streamrnn_lag_seconds > 300
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Rows are {{ $value | humanizeDuration }} old when they are taken"
      - alert: StreamrnnRowsNotLearned
        expr: >
          rate(streamrnn_rows_late_total[15m]) + rate(streamrnn_rows_skipped_total[15m])
          > 0.1 * rate(streamrnn_rows_read_total[15m])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over a tenth of the rows are late or skipped. The service's log has the causes"
      - alert: StreamrnnKeysLeftOut
        expr: streamrnn_keys_left_out > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} keys have no series of their own while they have no incident"

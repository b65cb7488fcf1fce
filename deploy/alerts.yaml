# Prometheus rules. They expect the roles to be scraped under a job whose name contains "fourfold".
groups:
  - name: fourfold
    rules:
      - alert: FourfoldProcessDown
        expr: up{job=~".*fourfold.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Read its logs."
      - alert: FourfoldWorkerMissing
        # Workers report their own lag, so a role with no process has no series.
        expr: |
          absent(fourfold_consumer_lag{consumer="writer"}) or absent(fourfold_consumer_lag{consumer="selector"})
          or absent(fourfold_consumer_lag{consumer="compressor"}) or absent(fourfold_consumer_lag{consumer="isolator"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No {{ $labels.consumer }} is running. Turns that need one fail at their deadline."
      - alert: FourfoldBacklog
        expr: max by (stream, consumer) (fourfold_consumer_lag) > 500
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.consumer }} is behind on {{ $labels.stream }}. Add replicas."
      - alert: FourfoldTurnsFailing
        expr: sum(rate(fourfold_turns_total{outcome!="ok"}[5m])) / sum(rate(fourfold_turns_total[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of turns end in an error. Group fourfold_turns_total by outcome.
      - alert: FourfoldDeadLetters
        # A series is born at 1, which increase() alone would miss.
        expr: |
          increase(fourfold_dead_letters_total[15m]) > 0
          or (fourfold_dead_letters_total > 0 unless fourfold_dead_letters_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.role }} gave up on a delivery. List the dead letters."
      - alert: FourfoldSlowMoves
        expr: |
          histogram_quantile(0.95,
            sum by (role, le) (rate(fourfold_move_seconds_bucket{role=~"writer|selector"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One in twenty {{ $labels.role }} deliveries takes over a second. Check its CPU and NATS's disks."
      - alert: FourfoldFallingBack
        expr: sum by (kind) (rate(fourfold_fallbacks_total[15m])) / scalar(sum(rate(fourfold_turns_total[15m]))) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of turns fall back ({{ $labels.kind }}). Check the model's key and limits, and Qdrant."
      - alert: FourfoldDegraded
        expr: max by (part) (fourfold_degraded) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Turns go without the {{ $labels.part }}. A selector's /readyz says why."
      - alert: FourfoldFrequentRewrites
        expr: sum(rate(fourfold_rewrites_total[1h])) / sum(rate(fourfold_windows_total[1h])) > 0.3
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Over 30% of windows break the prompt cache. Budgets may be too tight, or system prompts may vary.
      - alert: FourfoldDiskFilling
        expr: |
          kubelet_volume_stats_available_bytes{namespace="fourfold"}
          / kubelet_volume_stats_capacity_bytes{namespace="fourfold"} < 0.35
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.persistentvolumeclaim }} is 65% full, and NATS refuses turns at about 75%. Grow it."

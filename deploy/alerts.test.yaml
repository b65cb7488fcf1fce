# promtool test rules deploy/alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - name: a healthy service is quiet
    interval: 1m
    input_series:
      - {series: 'fourfold_consumer_lag{consumer="writer"}', values: 3x120}
      - {series: 'fourfold_consumer_lag{consumer="selector"}', values: 0x120}
      - {series: 'fourfold_consumer_lag{consumer="compressor"}', values: 0x120}
      - {series: 'fourfold_consumer_lag{consumer="isolator"}', values: 0x120}
      - {series: 'fourfold_turns_total{outcome="ok"}', values: 0+100x120}
      - {series: 'fourfold_turns_total{outcome="invalid"}', values: 0+1x120}
      - {series: 'fourfold_dead_letters_total{role="writer"}', values: 1x120}
      - {series: fourfold_windows_total, values: 0+100x120}
      - {series: fourfold_rewrites_total, values: 0+5x120}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 2h, exp_samples: []}
  - name: each kind of trouble fires its alert
    interval: 1m
    input_series:
      - {series: 'up{job="fourfold"}', values: 0x120}
      - {series: 'fourfold_consumer_lag{consumer="writer"}', values: 900x120}
      - {series: 'fourfold_turns_total{outcome="deadline"}', values: 0+100x120}
      - {series: 'fourfold_dead_letters_total{role="writer"}', values: _x115 1x5}
      - {series: 'fourfold_move_seconds_bucket{role="writer", le="5"}', values: 0+9x120}
      - {series: 'fourfold_move_seconds_bucket{role="writer", le="+Inf"}', values: 0+9x120}
      - {series: 'fourfold_fallbacks_total{kind="summary"}', values: 0+20x120}
      - {series: 'fourfold_degraded{part="index"}', values: 1x120}
      - {series: fourfold_windows_total, values: 0+100x120}
      - {series: fourfold_rewrites_total, values: 0+50x120}
      - {series: 'kubelet_volume_stats_available_bytes{namespace="fourfold"}', values: 1x120}
      - {series: 'kubelet_volume_stats_capacity_bytes{namespace="fourfold"}', values: 10x120}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 2h
        exp_samples: [{labels: "{}", value: 10}]

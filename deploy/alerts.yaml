groups:
  - name: forecastd
    rules:
      - alert: ForecastsWorseThanSeasonalNaive
        expr: |
          sum by (model) (increase(forecastd_live_absolute_error_total[1d]))
            > sum by (model) (increase(forecastd_live_naive_absolute_error_total[1d]))
        for: 2h
      - alert: IntervalsTooNarrow
        expr: |
          sum by (model) (increase(forecastd_live_covered_cells_total[1d]))
            < 0.6 * sum by (model) (increase(forecastd_live_scored_cells_total[1d]))
        for: 2h
      - alert: ModelIsStale
        expr: max by (model) (forecastd_default_data_age_seconds) > 14 * 86400
      - alert: RedisCannotBeUsed
        expr: forecastd_redis_down > 0
        for: 2m
      - alert: LiveScoresAreDropped
        expr: sum by (reason) (increase(forecastd_live_dropped_total[10m])) > 0
      - alert: StreamsNearlyFull
        expr: max(forecastd_stream_bytes / forecastd_stream_limit_bytes) > 0.9
        for: 15m
      - alert: ReadingsAreAnomalous
        expr: sum by (model) (increase(forecastd_anomalies_total[15m])) > 0
        labels: {severity: info}

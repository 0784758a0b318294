# Prometheus rules over the metrics of sql-exporter.yml. Fit the thresholds to your traffic.
groups:
  - name: journal
    rules:
      # When a query fails, the exporter goes on serving its last result.
      - alert: JournalNotWatched
        expr: sql_exporter_last_scrape_failed{sql_job="journal"} == 1 or absent(sql_journal_status)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The journal's metrics are missing or stale. Read the exporter's log.

      - alert: JournalFeedHeld
        expr: sql_journal_status{col="held_seconds"} > 30
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: An open transaction holds up the feed of {{ $labels.database }}. Find held_by of journal.status in pg_stat_activity.

      - alert: JournalWorkerProblem
        expr: sql_journal_status{col="worker_problem"} == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Background work waits in {{ $labels.database }}. Read worker_problem in journal.status.

      - alert: JournalManyConflicts
        expr: >
          rate(sql_journal_stats{col="conflicts"}[5m]) > 0.1
          > ignoring (col) rate(sql_journal_stats{col="events"}[5m])
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The kind {{ $labels.kind }} has more conflicts than events. Writers race for few histories, or retry with a stale version.

      - alert: JournalEffectBehind
        expr: >
          sql_journal_effects{col="behind_seconds"} > 300
          unless ignoring (col) sql_journal_effects{col="paused"} == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Jobs of the effect {{ $labels.effect }} are overdue. Its handler, endpoint or workers are slow or down.

      - alert: JournalEffectFailing
        expr: >
          rate(sql_journal_effects{col="failed"}[10m])
          > ignoring (col) rate(sql_journal_effects{col="done"}[10m])
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Most attempts of the effect {{ $labels.effect }} fail. Read last_error in journal.jobs.

      - alert: JournalDeadJobs
        expr: sql_journal_effects{col="dead"} > 0
        labels: { severity: critical }
        annotations:
          summary: The effect {{ $labels.effect }} has dead jobs. Mend the cause, then call journal.retry or journal.discard.

      - alert: JournalEffectPaused
        expr: sql_journal_effects{col="paused"} == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The effect {{ $labels.effect }} was paused, or its endpoint answered 410. Call journal.resume.

      - alert: JournalProjectionFailing
        expr: sql_journal_projections{col="failures"} > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The projection {{ $labels.projection }} has stopped at an event. Read last_error in journal.projections.

      - alert: JournalProjectionBehind
        expr: >
          sql_journal_projections{col="behind_seconds"} > 60
          unless ignoring (col) sql_journal_projections{col=~"filling|failures"} > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The projection {{ $labels.projection }} is over a minute behind its writers.

      - alert: JournalSubscriptionBehind
        expr: sql_journal_subscriptions{col="behind"} > 10000
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The consumer of the subscription {{ $labels.subscription }} is down or slow.

# For prometheus-sql-exporter. Each query becomes the metric sql_<name>, and each of its values a
# series with the label `col`. No query reads a backlog of jobs or events, so none slows down with one.
jobs:
  - name: journal
    interval: 15s
    # One line for each database. The exporter reconnects often, so settings belong in the URL.
    connections:
      - postgres://journal_monitor@localhost:5432/app?sslmode=disable&statement_timeout=10s
    queries:
      - name: journal_status
        help: The feed, the worker, and an estimate of the unfinished jobs.
        values: [read_at, held_seconds, worker_problem, jobs]
        query: |
          SELECT extract(epoch FROM now()) AS read_at,
                 coalesce(extract(epoch FROM held_for), 0) AS held_seconds,
                 (worker_problem IS NOT NULL AND NOT pg_is_in_recovery())::integer AS worker_problem,
                 n_live_tup AS jobs
          FROM journal.status, pg_stat_all_tables
          WHERE schemaname = 'journal_private' AND relname = 'jobs'

      - name: journal_stats
        help: Counters of each kind's writes since the server started.
        allow_zero_rows: true
        labels: [kind]
        values: [events, conflicts, rejections]
        query: |
          SELECT kind, events, conflicts, rejections FROM journal.stats

      - name: journal_effects
        help: Each effect's queue, and counters of its jobs since the server started.
        allow_zero_rows: true
        labels: [effect]
        values: [behind_seconds, dead, paused, done, failed]
        query: |
          SELECT name AS effect, coalesce(extract(epoch FROM now() - oldest_due), 0) AS behind_seconds,
                 dead, paused::integer, done, failed
          FROM journal.effects

      - name: journal_projections
        help: How far each projection is behind the writers.
        allow_zero_rows: true
        labels: [projection]
        values: [behind_seconds, failures, filling]
        query: |
          SELECT name AS projection, coalesce(extract(epoch FROM now() - oldest_due), 0) AS behind_seconds,
                 failures, (state = 'filling')::integer AS filling
          FROM journal.projections

      - name: journal_subscriptions
        help: At most this many events, of any kind, lie past each subscription's slowest partition.
        allow_zero_rows: true
        labels: [subscription]
        values: [behind]
        query: |
          SELECT name AS subscription, max(behind) AS behind FROM journal.subscriptions GROUP BY name

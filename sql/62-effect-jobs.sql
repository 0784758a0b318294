CREATE FUNCTION journal.define_effect(
  name text, kind text, handler text DEFAULT NULL, types text[] DEFAULT NULL,
  service text DEFAULT NULL, max_attempts integer DEFAULT 8, timeout interval DEFAULT '30s',
  ordered boolean DEFAULT false, run_at text DEFAULT NULL, cancel_on text[] DEFAULT NULL,
  replace boolean DEFAULT false, on_dead text DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'journal_define_effect';
COMMENT ON FUNCTION journal.define_effect IS
  'Adds a job for each matching event, run after commit by a handler f(journal.event, uuid), as a webhook to a service, or through journal.claim.';

CREATE FUNCTION journal.drop_effect(name text, if_exists boolean DEFAULT false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'journal_drop_effect';
COMMENT ON FUNCTION journal.drop_effect IS 'Drops an effect and its unfinished jobs.';

CREATE FUNCTION journal.claim(
  effect text, max_count integer DEFAULT 10, lease interval DEFAULT NULL, wait interval DEFAULT '0')
RETURNS TABLE (
  job_id uuid, attempt integer, seq bigint, id uuid, kind text, entity_id text, version bigint,
  type text, data jsonb, meta jsonb, recorded_at timestamptz, command_id uuid, correlation_id uuid,
  cause_seq bigint, erased_at timestamptz)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'journal_claim';
COMMENT ON FUNCTION journal.claim IS
  'Leases due jobs, with their events, to a worker of the application. The lease defaults to the effect''s timeout.';

CREATE FUNCTION journal.ack(job_id uuid, attempt integer)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'journal_ack';
COMMENT ON FUNCTION journal.ack IS 'Ends a claimed job. False if its lease was taken over.';

CREATE FUNCTION journal.ack_all(job_ids uuid[], attempts integer[])
RETURNS integer LANGUAGE c AS 'MODULE_PATHNAME', 'journal_ack_all';
COMMENT ON FUNCTION journal.ack_all IS 'Ends several claimed jobs, and returns how many of the answers were taken.';

CREATE FUNCTION journal.nack(job_id uuid, attempt integer, error text, delay interval DEFAULT NULL)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'journal_nack';
COMMENT ON FUNCTION journal.nack IS
  'Records a claimed job''s failure. It is due again after the delay or the usual backoff, or dead.';

CREATE FUNCTION journal.extend(job_id uuid, attempt integer, lease interval DEFAULT NULL)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'journal_extend';
COMMENT ON FUNCTION journal.extend IS 'Makes a claimed job''s lease end that long from now.';

CREATE PROCEDURE journal.drain(
  batch_size integer DEFAULT 100, INOUT count bigint DEFAULT NULL, INOUT failed bigint DEFAULT NULL)
LANGUAGE c AS 'MODULE_PATHNAME', 'journal_drain';
COMMENT ON PROCEDURE journal.drain IS
  'Runs the due jobs of the handlers on the caller''s tables, and reports how many were done and how many attempts failed.';

CREATE FUNCTION journal.run_pending(until timestamptz DEFAULT NULL, OUT count bigint, OUT failed bigint)
LANGUAGE c AS 'MODULE_PATHNAME', 'journal_run_pending';
COMMENT ON FUNCTION journal.run_pending IS
  'For tests: in this transaction, brings the async projections on the caller''s tables up to date, and runs their handlers'' jobs that are due by until.';

CREATE FUNCTION journal.retry(job_id uuid)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'journal_retry';
COMMENT ON FUNCTION journal.retry IS
  'Makes a job due now, and gives a dead one max_attempts more. False if it is running or gone.';

CREATE FUNCTION journal.discard(job_id uuid)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'journal_discard';
COMMENT ON FUNCTION journal.discard IS 'Removes a job. False if it is gone.';

CREATE FUNCTION journal.pause(effect text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'journal_pause_effect';
COMMENT ON FUNCTION journal.pause IS 'Starts no more of an effect''s jobs. Writes still add them.';

CREATE FUNCTION journal.resume(effect text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'journal_resume_effect';
COMMENT ON FUNCTION journal.resume IS 'Ends a pause.';

CREATE FUNCTION journal_private.sight_of_jobs(kind text)
RETURNS "char" LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'journal_sight_of_jobs';
COMMENT ON FUNCTION journal_private.sight_of_jobs IS
  'Whether the current role may see (a)ll, (s)ome or (n)one of a kind''s jobs.';

CREATE FUNCTION journal_private.may_see_job(kind text, entity_id text, seq bigint)
RETURNS boolean LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'journal_may_see_job';
COMMENT ON FUNCTION journal_private.may_see_job IS 'Whether the current role may read a job''s event.';

-- A job that was due from -infinity has waited since it was queued, and its id begins with that time.
CREATE VIEW journal_private.job_states AS
SELECT id, effect, entity_id, version, seq,
       CASE WHEN state IN ('d', 'o') THEN 'dead'
            WHEN hold IN ('a', 't') OR (hold IN ('l', 'c') AND run_at > statement_timestamp())
              THEN 'running'
            WHEN state = 'h' THEN 'held'
            ELSE 'waiting' END AS state,
       attempt, run_at, last_error,
       CASE WHEN run_at > '-infinity' THEN run_at
            ELSE to_timestamp(('x' || left(replace(id::text, '-', ''), 12))::bit(48)::bigint / 1000.0)
       END AS due_since,
       state AS stored_state
FROM journal_private.jobs;
COMMENT ON VIEW journal_private.job_states IS 'Every job, in the terms of the public views.';

CREATE VIEW journal.jobs WITH (security_barrier) AS
SELECT j.id AS job_id, e.name AS effect, e.kind, j.entity_id, j.version, j.state, j.attempt, j.run_at,
       j.last_error
FROM (SELECT name, number, kind, journal_private.sight_of_jobs(kind) AS sight
      FROM journal_private.effects OFFSET 0) e
JOIN journal_private.job_states j ON j.effect = e.number
WHERE e.sight <> 'n' AND (e.sight = 'a' OR journal_private.may_see_job(e.kind, j.entity_id, j.seq));
COMMENT ON VIEW journal.jobs IS
  'The unfinished jobs whose events the caller may read: waiting, running, held behind another of their history, or dead.';

-- Each figure is found on its own, and only if the query asks for it. So a monitor that leaves out
-- backlog reads a few entries of jobs_by_time, however many jobs are waiting.
CREATE VIEW journal.effects AS
WITH watched AS NOT MATERIALIZED (
  SELECT *, CASE WHEN pg_has_role('pg_read_all_stats', 'USAGE') THEN 'a'
                 ELSE journal_private.sight_of_jobs(kind) END AS sight
  FROM journal_private.effects OFFSET 0)
SELECT name, kind, handler, types, service, max_attempts, timeout, ordered, run_at, cancel_on, paused,
       coalesce(backlog, 0) AS backlog,
       (WITH due AS NOT MATERIALIZED (
          SELECT stored_state, j.run_at, due_since FROM journal_private.job_states j
          WHERE effect = number AND state IN ('waiting', 'held') AND j.run_at <= statement_timestamp()
            AND sight <> 'n' AND (sight = 'a' OR journal_private.may_see_job(kind, entity_id, seq)))
        SELECT min(due_since) FROM (VALUES ('q'::"char"), ('h')) AS queues (queue), LATERAL (
          (SELECT due_since FROM due WHERE stored_state = queue AND due.run_at > '-infinity'
           ORDER BY due.run_at LIMIT 1)
          UNION ALL
          SELECT due_since FROM due WHERE stored_state = queue AND due.run_at = '-infinity') AS oldest
       ) AS oldest_due,
       (SELECT count(*) FROM journal_private.job_states
        WHERE effect = number AND stored_state IN ('d', 'o')
          AND sight <> 'n' AND (sight = 'a' OR journal_private.may_see_job(kind, entity_id, seq))) AS dead,
       on_dead, done, failed
FROM watched
LEFT JOIN journal_private.effect_stats() USING (name)
LEFT JOIN (
  SELECT name, count(*) AS backlog
  FROM watched JOIN journal_private.job_states ON effect = number
  WHERE state <> 'dead'
    AND sight <> 'n' AND (sight = 'a' OR journal_private.may_see_job(kind, entity_id, seq))
  GROUP BY name) AS backlogs USING (name);
COMMENT ON VIEW journal.effects IS
  'The defined effects. Of the jobs that the caller may see, or of all for pg_read_all_stats: how many are still to run, since when the oldest has been due, and how many are dead. For those who see them all: the jobs done and the attempts failed since the server started.';

CREATE FUNCTION journal_private.kind_stats()
RETURNS TABLE (kind text, events bigint, conflicts bigint, rejections bigint)
LANGUAGE c STABLE ROWS 20 AS 'MODULE_PATHNAME', 'journal_kind_stats';
COMMENT ON FUNCTION journal_private.kind_stats IS 'The counts of the kinds that the caller may watch.';

CREATE FUNCTION journal_private.effect_stats()
RETURNS TABLE (name text, done bigint, failed bigint)
LANGUAGE c STABLE ROWS 20 AS 'MODULE_PATHNAME', 'journal_effect_stats';
COMMENT ON FUNCTION journal_private.effect_stats IS 'The counts of the effects that the caller may watch.';

-- After a crash the postmaster lives on, but it empties shared memory and starts a new checkpointer.
CREATE FUNCTION journal_private.counting_since() RETURNS timestamptz
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
  SELECT coalesce(min(backend_start), pg_postmaster_start_time())
  FROM pg_stat_get_activity(NULL) WHERE backend_type = 'checkpointer'
$$;
COMMENT ON FUNCTION journal_private.counting_since IS 'When the server last started, or restarted after a crash.';

CREATE VIEW journal.stats AS
SELECT kind, events, conflicts, rejections, (SELECT journal_private.counting_since()) AS since
FROM journal_private.kind_stats();
COMMENT ON VIEW journal.stats IS
  'Since the server started: the events committed, and the writes that met a conflict or a rejection. Shows the kinds that the caller may read in full, or all for pg_read_all_stats.';

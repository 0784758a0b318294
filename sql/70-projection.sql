CREATE TABLE journal_private.projections (
  name text PRIMARY KEY,
  kinds text[] NOT NULL,
  types text[],
  handler text NOT NULL,
  reset text,
  mode text NOT NULL,
  search_path text NOT NULL,
  -- Writers leave it to its cursor: it is async, or being rebuilt.
  follows boolean NOT NULL,
  on_forget text,
  -- It was defined without a backfill, and has handled no event up to here.
  skipped_through bigint,
  -- The handler's argument is a journal.event[].
  takes_array boolean NOT NULL DEFAULT false
);
COMMENT ON TABLE journal_private.projections IS 'What define_projection stored.';
SELECT journal_private.holds_definitions('journal_private.projections');

CREATE TABLE journal_private.projection_cursors (
  name text PRIMARY KEY,
  after_seq bigint NOT NULL,
  -- Events up to here are history to the projection: its handler may not append for them.
  live_after bigint NOT NULL,
  failures integer NOT NULL DEFAULT 0,
  failed_seq bigint,
  error text,
  retry_at timestamptz
);
COMMENT ON TABLE journal_private.projection_cursors IS
  'How far each projection that runs behind the writers has come.';
SELECT pg_extension_config_dump('journal_private.projection_cursors', '');

CREATE FUNCTION journal_private.drop_kind_from_projections() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF TG_OP = 'DELETE' OR NOT NEW.is_defined THEN
    WITH dropped AS (
      DELETE FROM journal_private.projections WHERE kinds = ARRAY[OLD.kind] RETURNING name)
    DELETE FROM journal_private.projection_cursors WHERE name IN (SELECT name FROM dropped);
    UPDATE journal_private.projections SET kinds = array_remove(kinds, OLD.kind)
    WHERE OLD.kind = ANY (kinds);
  END IF;
  RETURN NULL;
END $$;
COMMENT ON FUNCTION journal_private.drop_kind_from_projections IS
  'A dropped kind leaves its projections, and a projection goes with its last kind.';

CREATE TRIGGER drop_kind_from_projections
AFTER UPDATE OF is_defined OR DELETE ON journal_private.kinds
FOR EACH ROW EXECUTE FUNCTION journal_private.drop_kind_from_projections();
ALTER TABLE journal_private.kinds ENABLE ALWAYS TRIGGER drop_kind_from_projections;

CREATE FUNCTION journal_private.projection_lag(projection text) RETURNS bigint
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'journal_projection_lag';
COMMENT ON FUNCTION journal_private.projection_lag IS
  'How many events a projection has yet to handle.';

CREATE FUNCTION journal_private.projection_oldest_due(projection text) RETURNS timestamptz
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'journal_projection_oldest_due';
COMMENT ON FUNCTION journal_private.projection_oldest_due IS
  'When the first event past a projection''s cursor was recorded. Unlike the lag, it reads one event.';

-- An error may quote an event, so only who owns all the kinds sees it.
CREATE VIEW journal.projections AS
SELECT name, kinds, handler, types, mode, reset,
       CASE WHEN failures > 0 THEN 'failing'
            WHEN after_seq < live_after OR (follows AND mode = 'inline') THEN 'filling'
            ELSE 'live' END AS state,
       CASE WHEN may_watch THEN after_seq END AS after_seq,
       CASE WHEN may_watch THEN journal_private.projection_lag(name) END AS lag,
       coalesce(failures, 0) AS failures,
       CASE WHEN may_watch THEN failed_seq END AS failed_seq,
       CASE WHEN is_owner THEN error END AS last_error,
       retry_at, on_forget,
       CASE WHEN may_watch THEN journal_private.projection_oldest_due(name) END AS oldest_due
FROM journal_private.projections
LEFT JOIN journal_private.projection_cursors USING (name)
CROSS JOIN LATERAL (
  SELECT bool_and(pg_has_role(relowner, 'USAGE')) AS is_owner,
         bool_and(pg_has_role(relowner, 'USAGE')) OR pg_has_role('pg_read_all_stats', 'USAGE')
           AS may_watch
  FROM journal_private.kinds k JOIN pg_class ON pg_class.oid = k.events_table
  WHERE k.kind = ANY (projections.kinds)) AS caller;
COMMENT ON VIEW journal.projections IS 'The defined projections, with each one''s lag and error.';

CREATE FUNCTION journal.define_projection(
  name text, kinds text[], handler text, types text[] DEFAULT NULL, mode text DEFAULT 'inline',
  reset text DEFAULT NULL, backfill boolean DEFAULT true, replace boolean DEFAULT false,
  on_forget text DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'journal_define_projection';
COMMENT ON FUNCTION journal.define_projection IS
  'Keeps a read model: gives each event once to handler(journal.event) or handler(journal.event[]), inline or async, and on_forget(before, after) for each that is erased.';

CREATE FUNCTION journal.drop_projection(name text, if_exists boolean DEFAULT false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'journal_drop_projection';
COMMENT ON FUNCTION journal.drop_projection IS 'Drops a projection. Its read model stays.';

CREATE FUNCTION journal.wait_for(projection text, timeout interval DEFAULT '5s')
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'journal_wait_for';
COMMENT ON FUNCTION journal.wait_for IS
  'True once the projection has all that was committed before the call; false at the timeout.';

CREATE FUNCTION journal.replaying()
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'journal_replaying';
COMMENT ON FUNCTION journal.replaying IS
  'True inside a handler during backfill, rerun or rebuild, when it may not append.';

CREATE PROCEDURE journal.rerun(
  projection text, after_seq bigint DEFAULT 0, batch_size integer DEFAULT 1000,
  INOUT count bigint DEFAULT NULL)
LANGUAGE c AS 'MODULE_PATHNAME', 'journal_rerun';
COMMENT ON PROCEDURE journal.rerun IS
  'Calls a projection''s handler again for stored events, and commits after each batch.';

CREATE PROCEDURE journal.rebuild(projection text)
LANGUAGE c AS 'MODULE_PATHNAME', 'journal_rebuild';
COMMENT ON PROCEDURE journal.rebuild IS
  'Resets a projection and gives it every event once, while writers go on.';


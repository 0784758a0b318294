\echo Use "CREATE EXTENSION journal" to load this file. \quit

-- Nothing in this script may resolve to an object that a user made.
SET LOCAL search_path = pg_catalog, pg_temp;

-- Whoever may create in the schema could add a closer match for a call that a superuser makes.
DO $$ BEGIN
  IF EXISTS (
    SELECT FROM pg_roles WHERE NOT rolsuper AND oid IN (
      SELECT nspowner FROM pg_namespace WHERE nspname = 'journal'
      UNION SELECT proowner FROM pg_proc WHERE pronamespace = 'journal'::regnamespace)) THEN
    RAISE insufficient_privilege USING
      MESSAGE = 'schema "journal", or a function in it, belongs to a role that is no superuser',
      HINT = 'Rename or drop that schema. CREATE EXTENSION makes its own.';
  END IF;
END $$;

GRANT USAGE ON SCHEMA journal TO PUBLIC;
COMMENT ON SCHEMA journal IS 'Event sourcing: entities are rows, and every change is an event.';

CREATE SCHEMA journal_private;
COMMENT ON SCHEMA journal_private IS 'The journal''s internals. Grant nobody USAGE on it.';

CREATE FUNCTION journal_private.error_codes()
RETURNS TABLE (sqlstate text, code text, http_status integer, meaning text, hint text)
LANGUAGE c IMMUTABLE PARALLEL SAFE ROWS 21 AS 'MODULE_PATHNAME', 'journal_error_codes';
COMMENT ON FUNCTION journal_private.error_codes IS 'The rows of journal.errors.';

CREATE VIEW journal.errors AS SELECT * FROM journal_private.error_codes();
COMMENT ON VIEW journal.errors IS 'Every error of the journal, with its SQLSTATE and an HTTP status.';
GRANT SELECT ON journal.errors TO PUBLIC;

CREATE FUNCTION journal_private.fail(
  code text, message text, kind text DEFAULT NULL, hint text DEFAULT NULL)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  error record := (SELECT e FROM journal.errors e WHERE e.code = fail.code);
BEGIN
  RAISE USING
    ERRCODE = error.sqlstate,
    MESSAGE = code || ': ' || message || coalesce(' (' || kind || ')', ''),
    DETAIL = json_build_object('code', code, 'kind', kind, 'entity_id', NULL),
    HINT = coalesce(hint, error.hint);
END $$;
COMMENT ON FUNCTION journal_private.fail IS 'Raises one of the journal''s errors from SQL.';


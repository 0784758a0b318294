-- Defining is a trusted privilege: EXECUTE on the define_* and drop_* functions.

CREATE FUNCTION journal_private.defining_functions() RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
  SELECT string_agg(oid::regprocedure::text, ', ' ORDER BY proname) FROM pg_proc
  WHERE pronamespace = 'journal'::regnamespace AND proname ~ '^(define|drop)_'
    AND proname NOT IN ('define_service', 'drop_service')
$$;

DO $$
DECLARE
  functions constant text := journal_private.defining_functions();
  template constant text := $template$
    CREATE FUNCTION journal.%I(role regrole) RETURNS void
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS %L
  $template$;
  body constant text := $body$
    BEGIN
      IF NOT has_function_privilege('journal.drop_meta(boolean)', 'EXECUTE WITH GRANT OPTION') THEN
        RAISE insufficient_privilege USING MESSAGE = 'must be owner of the database';
      END IF;
      EXECUTE %L || role;
    END
  $body$;
BEGIN
  EXECUTE format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', functions);
  EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO pg_database_owner WITH GRANT OPTION', functions);
  EXECUTE format(template, 'grant_define',
                 format(body, format('GRANT EXECUTE ON FUNCTION %s TO ', functions)));
  EXECUTE format(template, 'revoke_define',
                 format(body, format('REVOKE EXECUTE ON FUNCTION %s FROM ', functions)));
END $$;
DROP FUNCTION journal_private.defining_functions;

COMMENT ON FUNCTION journal.grant_define IS
  'Lets a role define kinds on its own tables, and commands, projections and effects.';
COMMENT ON FUNCTION journal.revoke_define IS 'Takes back what grant_define gave.';


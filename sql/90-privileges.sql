-- Whatever the installer's default privileges are.
REVOKE ALL ON SCHEMA journal_private FROM PUBLIC;
REVOKE CREATE ON SCHEMA journal FROM PUBLIC;
GRANT EXECUTE ON ALL ROUTINES IN SCHEMA journal, journal_private TO PUBLIC;

-- A service makes the server send requests into its own network.
REVOKE ALL ON FUNCTION journal.define_service, journal.drop_service FROM PUBLIC;

-- Defining is a trusted privilege: EXECUTE on the define_* and drop_* functions.
DO $$
DECLARE
  functions constant text := (
    SELECT string_agg(oid::regprocedure::text, ', ' ORDER BY proname) FROM pg_proc
    WHERE pronamespace = 'journal'::regnamespace AND proname ~ '^(define|drop)_'
      AND proname NOT IN ('define_service', 'drop_service'));
  -- With one grantor for all, any revoke_define or DROP OWNED takes back any grant_define.
  template constant text := $template$
    CREATE FUNCTION journal.%I(role regrole) RETURNS void
    LANGUAGE plpgsql STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS %L
  $template$;
  body constant text := $body$
    BEGIN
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
REVOKE ALL ON FUNCTION journal.grant_define, journal.revoke_define FROM PUBLIC;
GRANT EXECUTE ON FUNCTION journal.grant_define, journal.revoke_define TO pg_database_owner;

COMMENT ON FUNCTION journal.grant_define IS
  'Lets a role define kinds on its own tables, and commands, projections and effects.';
COMMENT ON FUNCTION journal.revoke_define IS 'Takes back what grant_define gave.';

-- What the installer's default privileges gave to others is taken back.
DO $$
DECLARE
  grantee text;
BEGIN
  FOR grantee IN
    SELECT DISTINCT acl.grantee::regrole::text FROM pg_default_acl, aclexplode(defaclacl) acl
    WHERE defaclrole = quote_ident(current_user)::regrole AND acl.grantee NOT IN (0, defaclrole)
  LOOP
    EXECUTE 'REVOKE ALL ON SCHEMA journal, journal_private FROM ' || grantee;
    EXECUTE 'REVOKE ALL ON ALL TABLES IN SCHEMA journal, journal_private FROM ' || grantee;
    EXECUTE 'REVOKE ALL ON ALL SEQUENCES IN SCHEMA journal_private FROM ' || grantee;
    EXECUTE 'REVOKE ALL ON ALL ROUTINES IN SCHEMA journal, journal_private FROM ' || grantee;
  END LOOP;
END $$;

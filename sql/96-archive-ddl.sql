CREATE FUNCTION journal_private.check_archive() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  partial record;
BEGIN
  FOR partial IN
    SELECT kind, fault, hint
    FROM journal_private.archives JOIN journal_private.kinds USING (kind),
         journal_private.partial_publications(events_table)
  LOOP
    -- A restore adds a publication's tables one at a time, and must not fail between them.
    IF current_setting('check_function_bodies')::boolean OR current_setting('row_security')::boolean THEN
      PERFORM journal_private.fail('BAD_DEFINITION', partial.fault, partial.kind, partial.hint);
    END IF;
    RAISE WARNING USING MESSAGE = partial.fault, HINT = partial.hint;
  END LOOP;
END $$;
COMMENT ON FUNCTION journal_private.check_archive IS 'Keeps the archive in the publications of its events.';

CREATE EVENT TRIGGER journal_check_archive ON ddl_command_end
WHEN TAG IN ('CREATE PUBLICATION', 'ALTER PUBLICATION')
EXECUTE FUNCTION journal_private.check_archive();
ALTER EVENT TRIGGER journal_check_archive ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER journal_check_archive IS 'Keeps publications from leaving archived events out.';

-- pg_read_all_data may read the extension's tables, where no policy of a kind applies, and they hold
-- archived events, snapshots, answers, tags, deleted rows, jobs and salts. So they have row-level
-- security while any events table has it. To have it always would stop pg_dump for a role without
-- BYPASSRLS in a database that has no policies at all.
--
-- The policy raises an error where another would hide rows. Otherwise the first copy of a logical
-- replica, or pg_dump --enable-row-security, would take these tables for empty.
CREATE FUNCTION journal_private.require_all_events() RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF EXISTS (SELECT FROM pg_inherits JOIN pg_class parent ON parent.oid = inhparent
             WHERE parent.relname = 'events' AND parent.relnamespace = 'journal_private'::regnamespace
               AND row_security_active(inhrelid)) THEN
    RAISE insufficient_privilege USING
      MESSAGE = 'a role that row-level security binds cannot use the journal''s private tables',
      HINT = 'Use the views and functions of schema journal. To dump or replicate, give the role BYPASSRLS.';
  END IF;
  RETURN true;
END $$;
COMMENT ON FUNCTION journal_private.require_all_events IS 'Refuses a role that the policies of any kind bind.';

-- Every dumped table gets the policy, apart from those of definitions, and from the audit log, which
-- pg_read_all_data is meant to read.
DO $$
DECLARE
  private regclass;
BEGIN
  FOR private IN
    SELECT c.oid FROM pg_extension JOIN pg_class c ON c.oid = ANY (extconfig)
    WHERE extname = 'journal' AND relkind = 'r' AND relname <> 'audit'
      AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgname = 'announce_change')
      AND NOT EXISTS (SELECT FROM pg_policy WHERE polrelid = c.oid)
  LOOP
    EXECUTE format('CREATE POLICY journal_guard ON %s USING ((SELECT journal_private.require_all_events()))',
                   private);
  END LOOP;
END $$;

-- A table must not lose its row-level security while another transaction uses it. PostgreSQL's
-- rewriter reads the flag and then the policies, and crashes if it learns of the change in between.
-- Workers and writers take these tables in orders of their own, so this waits only briefly and then
-- lets go of all, where a longer wait could end in a deadlock.
CREATE FUNCTION journal_private.try_to_lock_private_tables() RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '100ms' AS $$
BEGIN
  FOR attempt IN 1..5 LOOP
    BEGIN
      EXECUTE (SELECT 'LOCK ' || string_agg(c.oid::regclass::text, ', ' ORDER BY c.oid)
               FROM pg_policy JOIN pg_class c ON c.oid = polrelid
               WHERE polname = 'journal_guard' AND relnamespace = 'journal_private'::regnamespace);
      RETURN true;
    EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
      NULL;
    END;
  END LOOP;
  RETURN false;
END $$;
COMMENT ON FUNCTION journal_private.try_to_lock_private_tables IS
  'Locks the tables that protect_private_tables changes, or none if they stay in use.';

-- One transaction could lift the protection while another, not yet committed, gives an events table
-- its first policy. The lock on archive_blocks prevents that: whoever needs the protection shares it
-- until commit, and whoever lifts it waits for them and looks again. Only READ COMMITTED would see
-- anything new then. At a higher level the protection is never lifted, and locking the catalog's row
-- raises 40001 if it has been lifted since the snapshot.
CREATE FUNCTION journal_private.protect_private_tables() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  is_needed boolean;
  is_enabled boolean;
  sees_commits constant boolean := current_setting('transaction_isolation') = 'read committed';
BEGIN
  FOR is_locked IN 0..1 LOOP
    -- One query reads both, so that another transaction's commit cannot fall between them.
    SELECT relrowsecurity,
           EXISTS (SELECT FROM pg_inherits JOIN pg_class child ON child.oid = inhrelid
                   WHERE inhparent = 'journal_private.events'::regclass AND child.relrowsecurity)
    INTO is_enabled, is_needed FROM pg_class WHERE oid = 'journal_private.archive_blocks'::regclass;
    EXIT WHEN is_locked = 1;
    IF is_needed THEN
      LOCK journal_private.archive_blocks IN ACCESS SHARE MODE;
      PERFORM FROM pg_class
      WHERE oid = 'journal_private.archive_blocks'::regclass AND is_enabled AND NOT sees_commits FOR SHARE;
    ELSIF is_enabled AND sees_commits THEN
      LOCK journal_private.archive_blocks;
    ELSE
      RETURN;
    END IF;
  END LOOP;
  IF is_enabled AND NOT is_needed AND NOT journal_private.try_to_lock_private_tables() THEN
    RAISE WARNING USING
      MESSAGE = 'the journal''s private tables are in use, and keep their row-level security for now',
      DETAIL = 'Until a later ALTER TABLE lifts it, pg_dump needs BYPASSRLS or --enable-row-security.';
    RETURN;
  END IF;
  -- ALTER TABLE would lock each table against all use, also to give it the protection. The migration
  -- holds a kind, so it could deadlock with a worker or the writer of another kind. Changed in the
  -- catalog, the flag reaches other sessions as a REVOKE does.
  UPDATE pg_class SET relrowsecurity = is_needed
  WHERE is_needed <> is_enabled AND relnamespace = 'journal_private'::regnamespace
    AND oid IN (SELECT polrelid FROM pg_policy WHERE polname = 'journal_guard');
END $$;
COMMENT ON FUNCTION journal_private.protect_private_tables IS
  'Gives the private tables row-level security while any events table has it.';
SELECT journal_private.protect_private_tables();

CREATE FUNCTION journal_private.follow_row_security() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  PERFORM journal_private.protect_private_tables();
END $$;
COMMENT ON FUNCTION journal_private.follow_row_security IS 'Calls protect_private_tables after DDL.';

CREATE EVENT TRIGGER journal_follow_row_security ON ddl_command_end
WHEN TAG IN ('ALTER TABLE', 'DROP TABLE', 'DROP SCHEMA', 'DROP OWNED')
EXECUTE FUNCTION journal_private.follow_row_security();
ALTER EVENT TRIGGER journal_follow_row_security ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER journal_follow_row_security IS
  'Keeps the journal''s private tables from showing what policies hide.';

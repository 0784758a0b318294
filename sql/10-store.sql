-- History lives in ordinary tables that inherit from this one: pg_dump keeps their triggers and
-- indexes, and DROP EXTENSION is refused while any exists.
CREATE TABLE journal_private.events (
  raw_seq bigint NOT NULL,
  id uuid NOT NULL,
  kind text NOT NULL,
  entity_id text NOT NULL,
  version bigint NOT NULL,
  type text NOT NULL,
  data jsonb NOT NULL,
  meta jsonb NOT NULL,
  recorded_at timestamptz NOT NULL,
  command_id uuid NOT NULL,
  correlation_id uuid NOT NULL,
  cause_seq bigint,
  erased_at timestamptz,
  PRIMARY KEY (raw_seq)
);
COMMENT ON TABLE journal_private.events IS 'The empty parent of every kind''s events table.';
-- A query on the parent skips its children's privileges and policies, and pg_read_all_data may send
-- one. With no policy here, it finds nothing.
ALTER TABLE journal_private.events ENABLE ROW LEVEL SECURITY;

CREATE SEQUENCE journal_private.seq;
COMMENT ON SEQUENCE journal_private.seq IS 'Orders all events of the database.';
SELECT pg_extension_config_dump('journal_private.seq', '');

CREATE UNLOGGED TABLE journal_private.gates (hash bigint PRIMARY KEY)
WITH (vacuum_truncate = false);
COMMENT ON TABLE journal_private.gates IS
  'Locks on histories that have neither row nor event. It never has a live row.';

CREATE FUNCTION journal_private.guard() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'journal_guard';
COMMENT ON FUNCTION journal_private.guard IS 'Refuses writes that go around the journal.';

CREATE TRIGGER journal_guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE
ON journal_private.events EXECUTE FUNCTION journal_private.guard();

CREATE FUNCTION journal_private.revoke_all(events regclass)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  grantee text;
BEGIN
  FOR grantee IN SELECT DISTINCT given.grantee FROM journal_private.surplus_grants(events, 0) given
  LOOP
    EXECUTE format('REVOKE ALL ON %s FROM %s CASCADE', events, grantee);
  END LOOP;
END $$;
COMMENT ON FUNCTION journal_private.revoke_all IS 'Leaves an events table to its owner alone.';

CREATE FUNCTION journal_private.adopt_events_table(events regclass, is_entity boolean)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  PERFORM journal_private.require_archive(events);
  IF NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = events) THEN
    EXECUTE format('ALTER TABLE %s INHERIT journal_private.events', events);
    EXECUTE format('COMMENT ON TABLE %s IS %L', events,
      'Stored events. raw_seq is not a cursor: follow the feed through journal.events.');
  END IF;
  -- Default privileges were not meant for the events of an entity, which go by its table's.
  IF is_entity THEN PERFORM journal_private.revoke_all(events); END IF;
END $$;
COMMENT ON FUNCTION journal_private.adopt_events_table IS 'Makes a table a child of the parent.';

CREATE FUNCTION journal_private.keep_no_statistics(relation regclass, payloads name[])
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  numbers constant smallint[] := ARRAY(
    SELECT attnum FROM pg_attribute WHERE attrelid = relation AND attname = ANY (payloads));
  dependents constant oid[] := ARRAY(
    SELECT objid FROM pg_depend
    WHERE refclassid = 'pg_class'::regclass AND refobjid = relation AND refobjsubid = ANY (numbers));
  indexes constant oid[] := ARRAY(
    SELECT indexrelid FROM pg_index WHERE indrelid = relation AND indexrelid = ANY (dependents));
  extended constant oid[] := ARRAY(
    SELECT oid FROM pg_statistic_ext WHERE stxrelid = relation AND oid = ANY (dependents));
  statement text;
BEGIN
  FOR statement IN
    SELECT format('ALTER TABLE ONLY %s ALTER %I SET STATISTICS 0', relation, attname)
    FROM pg_attribute
    WHERE attrelid = relation AND attnum = ANY (numbers) AND attstattarget IS DISTINCT FROM 0
    UNION ALL
    SELECT format('ALTER INDEX %s ALTER %s SET STATISTICS 0', attrelid::regclass, attnum)
    FROM pg_attribute JOIN pg_index ON indexrelid = attrelid
    WHERE attrelid = ANY (indexes) AND indkey[attnum - 1] = 0 AND attstattarget IS DISTINCT FROM 0
    UNION ALL
    SELECT format('ALTER STATISTICS %s.%I SET STATISTICS 0', stxnamespace::regnamespace, stxname)
    FROM pg_statistic_ext WHERE oid = ANY (extended) AND stxstattarget IS DISTINCT FROM 0
  LOOP
    EXECUTE statement;
  END LOOP;
  -- ANALYZE leaves what it has gathered before, and no command removes that.
  DELETE FROM pg_statistic WHERE starelid = relation AND staattnum = ANY (numbers);
  DELETE FROM pg_statistic WHERE starelid = ANY (indexes);
  DELETE FROM pg_statistic_ext_data WHERE stxoid = ANY (extended);
END $$;
COMMENT ON FUNCTION journal_private.keep_no_statistics IS
  'Keeps samples of these columns, and of expressions over them, out of the statistics, where no erasure reaches.';

CREATE FUNCTION journal_private.shows_event(kind text, entity_id text, version bigint, seq bigint)
RETURNS boolean LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'journal_shows_event';
COMMENT ON FUNCTION journal_private.shows_event IS
  'Whether the entity table''s privileges and policies let this role read the event.';

-- Memberships change without an event trigger, so only a grant to the same role, or to all, counts.
CREATE FUNCTION journal_private.surplus_grants(events regclass, entity regclass)
RETURNS TABLE (privilege text, grantee text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
  SELECT DISTINCT given.privilege_type,
         CASE given.grantee WHEN 0 THEN 'PUBLIC' ELSE given.grantee::regrole::text END
  FROM (SELECT relacl FROM pg_class WHERE oid = events
        UNION ALL SELECT attacl FROM pg_attribute WHERE attrelid = events) AS lists (acl),
       aclexplode(acl) given
  WHERE entity IS NOT NULL AND given.grantee <> (SELECT relowner FROM pg_class WHERE oid = events)
    AND NOT EXISTS (
      SELECT FROM pg_class, aclexplode(relacl) held
      WHERE oid = entity AND held.privilege_type = given.privilege_type
        AND held.grantee IN (0, given.grantee))
$$;
COMMENT ON FUNCTION journal_private.surplus_grants IS
  'What is granted on an events table, or on a column of it, and not on the whole entity table.';

-- Row-level security on a table stops pg_dump for every role that it binds. So an events table has
-- it only while its entity table has, or while a grant stands that could not be revoked. The
-- restrictive policy journal_guard decides. It needs a permissive one beside it, and journal_rows
-- is that one unless the owner has set up row-level security there.
CREATE FUNCTION journal_private.protect_events(events regclass, may_revoke boolean)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  kind record;
  surplus record;
  is_needed boolean;
  is_forced boolean;
  is_enabled constant boolean := (SELECT relrowsecurity FROM pg_class WHERE oid = events);
  policies constant name[] := ARRAY(SELECT polname FROM pg_policy WHERE polrelid = events);
  has_own_policy constant boolean := EXISTS (
    SELECT FROM pg_policy WHERE polrelid = events AND polpermissive AND polname <> 'journal_rows');
BEGIN
  PERFORM journal_private.keep_no_statistics(events, '{data,meta}');
  SELECT is_entity, relation INTO kind FROM journal_private.kinds WHERE events_table = events;
  -- Events that have outlived their entity table keep the policies that they had.
  IF NOT FOUND OR (kind.is_entity AND kind.relation IS NULL) THEN RETURN; END IF;

  FOR surplus IN SELECT * FROM journal_private.surplus_grants(events, kind.relation) WHERE may_revoke
  LOOP
    EXECUTE format('REVOKE %s ON %s FROM %s CASCADE', surplus.privilege, events, surplus.grantee);
    RAISE WARNING 'revoked % on % from %', surplus.privilege, events, surplus.grantee
    USING HINT = format('A role must hold it on %s first.', kind.relation);
  END LOOP;
  is_needed := EXISTS (SELECT FROM pg_class WHERE oid = kind.relation AND relrowsecurity)
    OR EXISTS (SELECT FROM journal_private.surplus_grants(events, kind.relation));

  IF is_needed AND 'journal_guard' <> ALL (policies) THEN
    EXECUTE format('CREATE POLICY journal_guard ON %s AS RESTRICTIVE
                    USING (journal_private.shows_event(kind, entity_id, version, raw_seq))', events);
  ELSIF NOT kind.is_entity AND 'journal_guard' = ANY (policies) THEN
    EXECUTE format('DROP POLICY journal_guard ON %s', events);
  END IF;

  IF 'journal_rows' = ANY (policies) THEN
    IF has_own_policy OR NOT kind.is_entity THEN
      EXECUTE format('DROP POLICY journal_rows ON %s', events);
    END IF;
    IF is_enabled AND NOT is_needed AND policies <@ '{journal_guard,journal_rows}' THEN
      EXECUTE format('ALTER TABLE %s DISABLE ROW LEVEL SECURITY', events);
    END IF;
  ELSIF is_needed AND NOT is_enabled AND NOT has_own_policy THEN
    EXECUTE format('CREATE POLICY journal_rows ON %s USING (true)', events);
  END IF;
  IF is_needed AND NOT is_enabled THEN
    EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', events);
  END IF;
  -- An owner that the table's policies bind is bound here too.
  SELECT entity.relforcerowsecurity INTO is_forced FROM pg_class entity, pg_class stored
  WHERE entity.oid = kind.relation AND stored.oid = events
    AND entity.relforcerowsecurity <> stored.relforcerowsecurity
    AND (entity.relforcerowsecurity OR NOT has_own_policy);
  IF FOUND THEN
    EXECUTE format('ALTER TABLE %s %s FORCE ROW LEVEL SECURITY', events, CASE WHEN NOT is_forced THEN 'NO' END);
  END IF;
END $$;
COMMENT ON FUNCTION journal_private.protect_events IS
  'Keeps an events table from showing more than its entity table does, by grants or by statistics.';

CREATE FUNCTION journal_private.protect_tables(events regclass, entity regclass)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  statement text;
  records constant boolean := (
    SELECT records_direct_writes FROM journal_private.kinds WHERE events_table = events);
BEGIN
  PERFORM journal_private.fail('BAD_DEFINITION', format('partition %s is unlogged', relid), kind,
    'Rows and events must survive a crash together.')
  FROM journal_private.kinds, pg_partition_tree(entity) JOIN pg_class ON oid = relid
  WHERE events_table = events AND level > 0 AND relpersistence <> 'p';

  FOR statement IN
    SELECT format('CREATE TRIGGER %I %s ON %s FOR EACH %s EXECUTE FUNCTION journal_private.guard()',
                  name, moment, relation, level)
    FROM (
      -- By row, because a cascade fires statement triggers even when it finds no row. AFTER, to see
      -- what other triggers changed.
      VALUES (events, 'journal_guard', 'BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE', 'STATEMENT'),
             (CASE WHEN NOT records THEN entity END, 'journal_guard', 'AFTER INSERT OR UPDATE OR DELETE', 'ROW')
      UNION
      -- src/write/plain_writes.h explains the WHEN clause.
      SELECT entity, name, moment, format('ROW WHEN (journal_private.note_write(%s))', tuples)
      FROM (VALUES ('journal_guard_insert', 'AFTER INSERT', 'NEW.tableoid, NULL, NEW.ctid'),
                   ('journal_guard', 'AFTER UPDATE', 'OLD.tableoid, OLD.ctid, NEW.ctid'),
                   ('journal_guard_delete', 'AFTER DELETE', 'OLD.tableoid, OLD.ctid, NULL')
      ) AS recording (name, moment, tuples) WHERE records
      UNION
      SELECT part, name, moment, 'STATEMENT'
      FROM (SELECT entity UNION SELECT relid FROM pg_partition_tree(entity)) AS parts (part),
           (SELECT 'journal_guard_truncate', 'BEFORE TRUNCATE'
            UNION SELECT 'journal_guard_truncated', 'AFTER TRUNCATE' WHERE records) AS guards (name, moment)
    ) AS wanted (relation, name, moment, level)
    WHERE relation IS NOT NULL AND NOT EXISTS (
      SELECT FROM pg_trigger
      WHERE tgrelid = relation AND tgname = name AND tgfoid = 'journal_private.guard'::regproc)
    UNION ALL
    SELECT format('ALTER TABLE %s OWNER TO %s', events, owned.relowner::regrole)
    FROM pg_class owned, pg_class stored
    WHERE owned.oid = entity AND stored.oid = events AND owned.relowner <> stored.relowner
  LOOP
    EXECUTE statement;
  END LOOP;
  PERFORM journal_private.protect_events(events, true);
END $$;
COMMENT ON FUNCTION journal_private.protect_tables IS
  'Refuses an unlogged partition, adds missing guards, and gives the events table the entity table''s owner.';

CREATE FUNCTION journal_private.remove_guards(entity regclass)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  statement text;
BEGIN
  FOR statement IN
    SELECT format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass) FROM pg_trigger
    WHERE tgfoid = 'journal_private.guard'::regproc AND tgparentid = 0
      AND (tgrelid = entity OR pg_partition_root(tgrelid) = entity)
  LOOP
    EXECUTE statement;
  END LOOP;
END $$;
COMMENT ON FUNCTION journal_private.remove_guards IS 'Makes an entity table an ordinary one again.';


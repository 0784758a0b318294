SELECT journal_private.holds_definitions('journal_private.archives');

CREATE FUNCTION journal_private.drop_archive() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF TG_OP = 'DELETE' OR NOT NEW.is_defined THEN
    DELETE FROM journal_private.retentions WHERE kind = OLD.kind;
  END IF;
  IF TG_OP = 'DELETE' THEN
    PERFORM journal_private.clear_archive(OLD.kind);
    DELETE FROM journal_private.archives WHERE kind = OLD.kind;
  END IF;
  RETURN NULL;
END $$;
COMMENT ON FUNCTION journal_private.drop_archive IS 'A retention goes with its kind, and an archive with its events table.';

CREATE TRIGGER drop_archive AFTER UPDATE OF is_defined OR DELETE ON journal_private.kinds
FOR EACH ROW EXECUTE FUNCTION journal_private.drop_archive();

CREATE FUNCTION journal_private.mark_on_replica() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  PERFORM journal_private.mark_as_archived(events_table)
  FROM journal_private.archives JOIN journal_private.kinds USING (kind) WHERE number = NEW.archive;
  RETURN NULL;
END $$;
COMMENT ON FUNCTION journal_private.mark_on_replica IS
  'Logical replication brings the blocks, but not the mark for partial dumps.';

CREATE TRIGGER mark_on_replica AFTER INSERT ON journal_private.archive_blocks
FOR EACH ROW EXECUTE FUNCTION journal_private.mark_on_replica();
ALTER TABLE journal_private.archive_blocks ENABLE REPLICA TRIGGER mark_on_replica;

CREATE PROCEDURE journal.trim(
  kind text, before timestamptz, INOUT removed bigint DEFAULT NULL, INOUT stopped_by text DEFAULT NULL)
LANGUAGE c AS 'MODULE_PATHNAME', 'journal_trim';
COMMENT ON PROCEDURE journal.trim IS
  'Removes events recorded before that time for good, committing after each batch, and names what still needs the rest. For the table''s owner.';

CREATE TABLE journal_private.retentions (
  kind text PRIMARY KEY,
  archive_after interval,
  trim_after interval
);
COMMENT ON TABLE journal_private.retentions IS 'What define_retention stored.';
SELECT journal_private.holds_definitions('journal_private.retentions');

CREATE VIEW journal.retentions AS SELECT kind, archive_after, trim_after FROM journal_private.retentions;
COMMENT ON VIEW journal.retentions IS 'At what age the worker archives and trims each kind''s events.';

CREATE FUNCTION journal.define_retention(
  kind text, archive_after interval DEFAULT NULL, trim_after interval DEFAULT NULL,
  replace boolean DEFAULT false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'journal_define_retention';
COMMENT ON FUNCTION journal.define_retention IS
  'Has the worker archive and trim a kind''s events at those ages. For the table''s owner.';

CREATE FUNCTION journal.drop_retention(kind text, if_exists boolean DEFAULT false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'journal_drop_retention';
COMMENT ON FUNCTION journal.drop_retention IS 'Stops that. What is archived stays archived.';

CREATE FUNCTION journal_private.live_events(kind text) RETURNS bigint
LANGUAGE c STABLE STRICT COST 100000 AS 'MODULE_PATHNAME', 'journal_live_events';
COMMENT ON FUNCTION journal_private.live_events IS
  'The rows of a kind''s events table. NULL unless this role may read them all.';

-- All kinds share the archive's tables, so each is charged its share of their size.
CREATE VIEW journal.storage WITH (security_barrier) AS
WITH parts AS (
  SELECT archive, sum(events) AS events, sum(octet_length(content)) AS bytes, tableoid
  FROM journal_private.archive_blocks GROUP BY archive, tableoid
  UNION ALL
  SELECT archive, 0, sum(octet_length(content)), tableoid
  FROM journal_private.archive_directory GROUP BY archive, tableoid),
shares AS (
  SELECT archive, events,
         pg_total_relation_size(tableoid) * (bytes::numeric / sum(bytes) OVER (PARTITION BY tableoid)) AS bytes
  FROM parts),
totals AS (
  SELECT kind, sum(events)::bigint AS events, sum(bytes)::bigint AS bytes
  FROM shares JOIN journal_private.archives ON number = archive GROUP BY kind)
SELECT kind, journal_private.live_events(kind) AS live_events,
       pg_total_relation_size(events_table) AS live_bytes,
       coalesce(events, 0) AS archived_events, coalesce(bytes, 0) AS archived_bytes
FROM journal_private.kinds LEFT JOIN totals USING (kind)
WHERE has_table_privilege(coalesce(relation, events_table), 'SELECT')
  AND NOT row_security_active(coalesce(relation, events_table));
COMMENT ON VIEW journal.storage IS
  'How many events each kind has live and archived, and the bytes that they take with their indexes.';

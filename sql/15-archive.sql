-- docs/internals/formats.md describes these tables. They belong to the extension, so that archiving
-- needs no DDL, which a logical replica would not get.
CREATE TABLE journal_private.archives (
  kind text PRIMARY KEY,
  number integer NOT NULL UNIQUE
);
COMMENT ON TABLE journal_private.archives IS 'The kinds that have been archived or trimmed.';

CREATE TABLE journal_private.archive_blocks (
  archive integer,
  events integer NOT NULL,
  first_seq bigint NOT NULL,
  last_seq bigint,
  oldest_at timestamptz NOT NULL,
  newest_at timestamptz NOT NULL,
  content bytea NOT NULL,
  PRIMARY KEY (archive, last_seq)
) WITH (toast_tuple_target = 4080);
ALTER TABLE journal_private.archive_blocks ALTER content SET STORAGE EXTERNAL;
COMMENT ON TABLE journal_private.archive_blocks IS 'Archived events, compressed in seq order.';

-- The free room lets a changed page stay beside its old version, with no new index entry.
CREATE TABLE journal_private.archive_directory (
  archive integer,
  key bytea,
  content bytea NOT NULL,
  PRIMARY KEY (archive, key)
) WITH (fillfactor = 80);
COMMENT ON TABLE journal_private.archive_directory IS
  'The seq of each archived version of each history, and where trimmed histories start.';

CREATE TABLE journal_private.trims (
  archive integer PRIMARY KEY,
  highest_seq bigint NOT NULL,
  newest_at timestamptz NOT NULL,
  -- No event up to here is left to trim.
  done_through bigint NOT NULL
);
COMMENT ON TABLE journal_private.trims IS 'How far each kind has been trimmed.';

SELECT pg_extension_config_dump(('journal_private.' || relation)::regclass, ''),
       journal_private.keep_no_statistics(('journal_private.' || relation)::regclass, '{key,content}')
FROM unnest('{archive_blocks,archive_directory,trims}'::text[]) relation;

CREATE FUNCTION journal_private.clear_archive(kind text)
RETURNS void LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
  WITH cleared AS (SELECT number FROM journal_private.archives WHERE kind = $1),
  blocks AS (DELETE FROM journal_private.archive_blocks WHERE archive = (TABLE cleared)),
  pages AS (DELETE FROM journal_private.archive_directory WHERE archive = (TABLE cleared))
  DELETE FROM journal_private.trims WHERE archive = (TABLE cleared)
$$;
COMMENT ON FUNCTION journal_private.clear_archive IS 'Empties a kind''s archive.';

CREATE FUNCTION journal_private.partial_publications(events regclass) RETURNS TABLE (fault text, hint text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
  WITH published AS (
    SELECT pubname, relid, qual IS NULL AND pubinsert AND pubupdate AND pubdelete AS is_whole
    FROM pg_publication p, pg_get_publication_tables(pubname::text) AS t)
  SELECT format('publication %I has %s without its archive', pubname, events),
         'Add archives, archive_blocks, archive_directory and trims of schema journal_private to it.'
  FROM published p
  WHERE relid = events AND 4 > (
    SELECT count(*) FROM published JOIN pg_class ON oid = relid
    WHERE pubname = p.pubname AND is_whole AND relnamespace = 'journal_private'::regnamespace
      AND relname IN ('archives', 'archive_blocks', 'archive_directory', 'trims'))
$$;
COMMENT ON FUNCTION journal_private.partial_publications IS
  'The publications whose subscribers would miss archived events.';

CREATE FUNCTION journal_private.blind_constraints(events regclass) RETURNS TABLE (fault text, hint text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
  -- An index that has the seq, or the id and the version, holds for archived events too.
  SELECT format('index %s could not see archived events', indexrelid::regclass),
         'Drop it, or keep this kind out of the archive.'
  FROM pg_index, LATERAL (SELECT (indkey::smallint[])[:indnkeyatts - 1]) AS key (columns)
  WHERE indrelid = events
    AND (indisexclusion OR (indisunique AND NOT columns @> '{1}' AND NOT columns @> '{4,5}'))
  UNION ALL
  SELECT format('foreign key %I of %s could not see archived events', conname, conrelid::regclass),
         'Drop it, or keep this kind out of the archive.'
  FROM pg_constraint WHERE contype = 'f' AND events IN (confrelid, conrelid)
$$;
COMMENT ON FUNCTION journal_private.blind_constraints IS 'The constraints that need all events to stay in their table.';

-- A dump of chosen tables or schemas has the events table without the archive, and pg_dump gives an
-- extension no way to add to it or to stop it. So the table carries a mark, by which the next
-- definition can tell that events are missing. The mark is a column's option, because every dump of
-- the table's definition has that, whatever becomes of comments. This option changes no plan: it
-- is about a table's children, and an events table has none.
CREATE FUNCTION journal_private.is_marked_as_archived(events regclass) RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
  SELECT EXISTS (SELECT FROM pg_attribute WHERE attrelid = events AND attname = 'raw_seq'
                   AND 'n_distinct_inherited=-1' = ANY (attoptions))
$$;
COMMENT ON FUNCTION journal_private.is_marked_as_archived IS 'Whether events may have left this table.';

-- ALTER TABLE would wait for a vacuum, while the batch holds rows that writers may need.
CREATE FUNCTION journal_private.mark_as_archived(events regclass)
RETURNS void LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
  UPDATE pg_attribute
  SET attoptions = ARRAY(SELECT other FROM unnest(attoptions) other WHERE NOT other ^@ 'n_distinct_inherited=')
                   || 'n_distinct_inherited=-1'::text
  WHERE attrelid = events AND attname = 'raw_seq' AND NOT journal_private.is_marked_as_archived(events)
$$;
COMMENT ON FUNCTION journal_private.mark_as_archived IS 'Sets that mark.';

CREATE FUNCTION journal_private.require_archive(events regclass)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  PERFORM journal_private.fail('BAD_DEFINITION', format('table %s came without its archive', events), NULL,
    format('Dump the whole database, or add --extension=journal. To do without those events: '
           'ALTER TABLE %s ALTER raw_seq RESET (n_distinct_inherited).', events))
  WHERE journal_private.is_marked_as_archived(events)
    AND NOT EXISTS (SELECT FROM journal_private.archives JOIN journal_private.kinds USING (kind)
                    WHERE events_table = events);
END $$;
COMMENT ON FUNCTION journal_private.require_archive IS 'Refuses an events table that has lost its archive.';

CREATE PROCEDURE journal.archive(kind text, before timestamptz, INOUT moved bigint DEFAULT NULL)
LANGUAGE c AS 'MODULE_PATHNAME', 'journal_archive';
COMMENT ON PROCEDURE journal.archive IS
  'Moves events recorded before that time into compressed blocks, committing after each batch. For the table''s owner.';

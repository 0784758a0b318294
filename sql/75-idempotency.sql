-- Writers that meet a role for the first time do not wait for each other, so a row may be repeated.
CREATE TABLE journal_private.role_aliases (role journal_private.role NOT NULL, alias text NOT NULL);
COMMENT ON TABLE journal_private.role_aliases IS
  'The text that stands for each role in the digests of its idempotency keys.';
SELECT journal_private.holds_definitions('journal_private.role_aliases');

CREATE FUNCTION journal_private.alias_roles_by_name() RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF NOT EXISTS (SELECT FROM journal_private.role_aliases) THEN
    INSERT INTO journal_private.role_aliases
    SELECT rolname::text::journal_private.role, rolname FROM pg_roles;
  END IF;
  RETURN true;
END $$;
COMMENT ON FUNCTION journal_private.alias_roles_by_name IS
  'Takes over the keys of 0.1.0, whose digests hold the name that each role has now.';

-- A key that has expired may be used again while its row is still here, so the time is part of the
-- primary key. Only a lock keeps a key from being used twice.
CREATE TABLE journal_private.answers (
  scope text COLLATE "C" NOT NULL,
  key uuid,
  expires_at timestamptz,
  request uuid NOT NULL,
  erased boolean NOT NULL,
  content jsonb,
  -- Of a write that 0.1.0 made: its last event, and how many it wrote.
  version bigint,
  seq bigint,
  event_count integer,
  -- Of a command: the histories that it named, and those of them that its caller could read.
  histories text[] COLLATE "C",
  readable text[],
  from_old_dump boolean,
  -- Of a command: the events that it wrote.
  seqs bigint[],
  PRIMARY KEY (key, expires_at)
) WITH (autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX answers_expiry ON journal_private.answers (expires_at);
CREATE INDEX answers_of_writes ON journal_private.answers (scope) WHERE version IS NOT NULL;
-- Most commands name one history, and a B-tree takes an entry much faster than GIN does.
CREATE INDEX answers_history ON journal_private.answers ((histories[1]))
WHERE cardinality(histories) = 1;
CREATE INDEX answers_histories ON journal_private.answers USING gin (histories)
WITH (gin_pending_list_limit = 256) WHERE cardinality(histories) > 1;
COMMENT ON TABLE journal_private.answers IS
  'The first answer to each idempotency key of a command or a create. Keys and requests are kept only as digests.';
SELECT pg_extension_config_dump('journal_private.answers', '');

-- The keys of 0.1.0 arrive by an update or by a restore. Only a dump of 0.1.0 leaves out this
-- column, so only its restore evaluates this default, and does so even with triggers disabled.
SELECT journal_private.alias_roles_by_name() FROM journal_private.answers LIMIT 1;
ALTER TABLE journal_private.answers
ALTER from_old_dump SET DEFAULT journal_private.alias_roles_by_name();

-- Writers that meet a layout for the first time do not wait for each other, so a row may be repeated.
CREATE TABLE journal_private.row_layouts (number integer NOT NULL, kind text NOT NULL, columns jsonb);
ALTER TABLE journal_private.row_layouts REPLICA IDENTITY FULL;
COMMENT ON TABLE journal_private.row_layouts IS
  'The kind and the names of the columns for the rows that write_keys holds.';
SELECT journal_private.holds_definitions('journal_private.row_layouts');

-- src/idempotency/write_keys.h says why the digests are wide enough. Only the history's lock keeps a
-- key from being used twice.
CREATE TABLE journal_private.write_keys (
  -- 32 bits that come from the history's name, then 32 of the key's digest.
  slot bigint,
  -- Of the write's last event.
  seq bigint,
  expires_at timestamptz NOT NULL,
  -- 64 more bits of the key's digest, and 64 of the request's.
  key bigint NOT NULL,
  request bigint NOT NULL,
  layout integer NOT NULL,
  erased boolean NOT NULL,
  entity_id text COLLATE "C" NOT NULL,
  -- The last version, the number of events, and then the row's values as JSON, between commas.
  answer text NOT NULL,
  PRIMARY KEY (slot, seq)
) WITH (autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX write_keys_expiry ON journal_private.write_keys (expires_at);
COMMENT ON TABLE journal_private.write_keys IS
  'The first answer to each idempotency key of a write. Keys and requests are kept only as digests.';
SELECT pg_extension_config_dump('journal_private.write_keys', '');
SELECT journal_private.keep_no_statistics('journal_private.write_keys', '{answer}');

-- src/erasure/overlap.h explains this. Autovacuum comes for a single dead row.
CREATE UNLOGGED TABLE journal_private.removed_values (transaction bigint NOT NULL, piece bytea NOT NULL)
WITH (autovacuum_vacuum_threshold = 0, autovacuum_vacuum_scale_factor = 0, vacuum_index_cleanup = on);
CREATE INDEX removed_values_transaction ON journal_private.removed_values (transaction);
COMMENT ON TABLE journal_private.removed_values IS
  'Tells commands what an erasure beside them has removed. It never has a live row.';

CREATE FUNCTION journal.recall(kind text, entity_id anycompatible, idempotency_key text)
RETURNS bigint LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'journal_recall';
COMMENT ON FUNCTION journal.recall IS
  'The version that this role wrote with the idempotency key; NULL if it wrote none, or the key has expired.';


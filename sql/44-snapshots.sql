CREATE TABLE journal_private.snapshots (
  kind text,
  entity_id text COLLATE "C",
  revision integer,
  version bigint NOT NULL,
  state jsonb NOT NULL,
  PRIMARY KEY (kind, entity_id, revision)
);
COMMENT ON TABLE journal_private.snapshots IS 'What save_snapshot stored.';
SELECT pg_extension_config_dump('journal_private.snapshots', '');


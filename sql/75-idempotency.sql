-- A key that has expired may be used again while its row is still here, so the time is part of the
-- primary key. Only a lock, on the history or on a gate, keeps a key from being used twice.
CREATE TABLE journal_private.answers (
  scope text COLLATE "C",
  key uuid,
  expires_at timestamptz,
  request uuid NOT NULL,
  erased boolean NOT NULL,
  content jsonb,
  -- Of a write: its last event, and how many it wrote.
  version bigint,
  seq bigint,
  event_count integer,
  -- Of a command: the histories that it named, and those of them that its caller could read.
  histories text[] COLLATE "C",
  readable text[],
  PRIMARY KEY (scope, key, expires_at)
) WITH (autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX answers_expiry ON journal_private.answers (expires_at);
CREATE INDEX answers_histories ON journal_private.answers USING gin (histories)
WITH (gin_pending_list_limit = 256) WHERE histories IS NOT NULL;
COMMENT ON TABLE journal_private.answers IS
  'The first answer to each idempotency key. Keys and requests are kept only as digests.';
SELECT pg_extension_config_dump('journal_private.answers', '');

CREATE FUNCTION journal.recall(kind text, entity_id anycompatible, idempotency_key text)
RETURNS bigint LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'journal_recall';
COMMENT ON FUNCTION journal.recall IS
  'The version that this role wrote with the idempotency key; NULL if it wrote none, or the key has expired.';


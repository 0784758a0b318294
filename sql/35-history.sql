CREATE FUNCTION journal.load(
  kind text, entity_id anycompatible, after_version bigint DEFAULT 0,
  through_version bigint DEFAULT NULL, as_of timestamptz DEFAULT NULL, max_count bigint DEFAULT NULL)
RETURNS SETOF journal.event LANGUAGE c STABLE ROWS 20 AS 'MODULE_PATHNAME', 'journal_load';
COMMENT ON FUNCTION journal.load IS 'One history''s events, upcast, in version order.';

CREATE FUNCTION journal.version(kind text, entity_id anycompatible)
RETURNS bigint LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'journal_version';
COMMENT ON FUNCTION journal.version IS 'A history''s version; 0 if there is none.';

CREATE FUNCTION journal.replay(
  kind text, entity_id anycompatible, through_version bigint DEFAULT NULL,
  as_of timestamptz DEFAULT NULL)
RETURNS jsonb LANGUAGE c STABLE COST 500 AS 'MODULE_PATHNAME', 'journal_replay';
COMMENT ON FUNCTION journal.replay IS
  'The key, version and managed columns as the events give them; NULL if there was no row then.';

CREATE FUNCTION journal.verify(
  kind text, entity_id anycompatible, OUT ok boolean, OUT expected jsonb, OUT actual jsonb)
LANGUAGE c STABLE COST 500 AS 'MODULE_PATHNAME', 'journal_verify';
COMMENT ON FUNCTION journal.verify IS 'Compares a row''s managed columns with the replay of its history.';

CREATE FUNCTION journal.repair(kind text, entity_id anycompatible)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'journal_repair';
COMMENT ON FUNCTION journal.repair IS
  'Makes a row what its history says, and returns it; NULL if the history ends in a delete. For the table''s owner.';


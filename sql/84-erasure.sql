CREATE FUNCTION journal.forget(kind text, entity_id anycompatible)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'journal_forget';
COMMENT ON FUNCTION journal.forget IS
  'Rewrites a history''s data and meta to their erased forms, repairs the row, and returns {erased, row}. For the table''s owner.';

CREATE FUNCTION journal.forget_meta(match jsonb, kinds text[] DEFAULT NULL)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'journal_forget_meta';
COMMENT ON FUNCTION journal.forget_meta IS
  'Erases the meta of every event whose meta contains match, in these kinds or in all, and returns how many. For their owner.';


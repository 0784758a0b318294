CREATE FUNCTION journal.history(kind text, entity_id anycompatible)
RETURNS TABLE (version bigint, type text, recorded_at timestamptz, meta jsonb, data jsonb,
               state jsonb, changed jsonb)
LANGUAGE c STABLE ROWS 20 COST 1000 AS 'MODULE_PATHNAME', 'journal_history';
COMMENT ON FUNCTION journal.history IS
  'An entity''s events, each with the managed columns after it and the new values of those that it changed.';

CREATE FUNCTION journal.as_of(relation anyelement, as_of timestamptz)
RETURNS SETOF anyelement LANGUAGE c STABLE COST 100000 AS 'MODULE_PATHNAME', 'journal_as_of';
COMMENT ON FUNCTION journal.as_of IS
  'An entity table as the events recorded by then give it: as_of(NULL::orders, ''2024-01-01''). Unmanaged columns are NULL.';

CREATE FUNCTION journal.verify_all(kind text)
RETURNS TABLE (entity_id text, problem text, expected jsonb, actual jsonb)
LANGUAGE c STABLE ROWS 10 COST 100000 AS 'MODULE_PATHNAME', 'journal_verify_all';
COMMENT ON FUNCTION journal.verify_all IS
  'Checks every history and row of a kind under one snapshot, and returns only what is wrong.';

CREATE PROCEDURE journal.repair_all(
  kind text, batch_size integer DEFAULT 50, INOUT repaired bigint DEFAULT NULL,
  INOUT unrepaired bigint DEFAULT NULL, INOUT details jsonb DEFAULT NULL)
LANGUAGE c AS 'MODULE_PATHNAME', 'journal_repair_all';
COMMENT ON PROCEDURE journal.repair_all IS
  'Repairs every row that verify_all finds wrong, committing after each batch, and reports what it could not. For the table''s owner.';

CREATE FUNCTION journal.adopt(
  kind text, entity_id anycompatible, type text, data jsonb, meta jsonb DEFAULT NULL)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'journal_adopt';
COMMENT ON FUNCTION journal.adopt IS
  'Records the create event of a row that is older than its journal. The event must rebuild the row exactly. For the table''s owner.';


-- Not dumped: it speaks of this cluster's transactions.
CREATE TABLE journal_private.mark (
  only_row boolean PRIMARY KEY CHECK (only_row),
  seq bigint NOT NULL
);
COMMENT ON TABLE journal_private.mark IS
  'A recent horizon, for standbys and very old snapshots. The worker keeps it.';

CREATE FUNCTION journal.horizon() RETURNS bigint
LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'journal_horizon';
COMMENT ON FUNCTION journal.horizon IS
  'Every event up to this seq is visible to the calling statement, or never will be.';


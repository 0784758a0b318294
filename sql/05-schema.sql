-- Not STRICT: a NULL result means valid, so a NULL argument is an error.
CREATE FUNCTION journal.validate(schema jsonb, value jsonb) RETURNS jsonb
LANGUAGE c IMMUTABLE PARALLEL SAFE COST 10 AS 'MODULE_PATHNAME', 'journal_validate';
COMMENT ON FUNCTION journal.validate IS
  'NULL if the value fits the JSON Schema, otherwise {path, expected} for the first part that does not.';


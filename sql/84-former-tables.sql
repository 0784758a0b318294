-- A table is kept by name, because a regclass would fail the restore of a dump that leaves it out.
CREATE TABLE journal_private.former_tables (kind text, name text, PRIMARY KEY (kind, name));
COMMENT ON TABLE journal_private.former_tables IS
  'The tables that kinds have let go of. No erasure reaches their rows.';
SELECT journal_private.holds_definitions('journal_private.former_tables');

CREATE FUNCTION journal_private.note_former_table() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  DELETE FROM journal_private.former_tables
  WHERE kind = OLD.kind AND (TG_OP = 'DELETE' OR name = NEW.relation::text);
  INSERT INTO journal_private.former_tables
  SELECT OLD.kind, OLD.relation::text FROM pg_class
  WHERE oid = OLD.relation AND TG_OP = 'UPDATE' AND OLD.relation IS DISTINCT FROM NEW.relation
  ON CONFLICT DO NOTHING;
  RETURN NULL;
END $$;
COMMENT ON FUNCTION journal_private.note_former_table IS 'Notes a table that outlives its part in a kind.';

CREATE TRIGGER note_former_table AFTER UPDATE OF relation OR DELETE ON journal_private.kinds
FOR EACH ROW EXECUTE FUNCTION journal_private.note_former_table();

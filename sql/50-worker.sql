CREATE TABLE journal_private.origin (database oid PRIMARY KEY);
COMMENT ON TABLE journal_private.origin IS
  'Has this database''s oid unless it was restored or copied. It is left out of dumps on purpose.';

CREATE TRIGGER announce_change AFTER INSERT OR UPDATE OR DELETE ON journal_private.origin
FOR EACH ROW EXECUTE FUNCTION journal_private.announce_change();

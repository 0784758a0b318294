-- Every object of the extension has a COMMENT, so that \df+ and \d+ teach.
SELECT plan(3);

CREATE TEMP VIEW members AS
SELECT pg_describe_object(classid, objid, 0) AS object, description
FROM pg_depend
LEFT JOIN pg_description ON (classoid, objoid, pg_description.objsubid) = (classid, objid, 0)
WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'journal')
  -- Row types and array types, which come with a table or type and are members from 17 on.
  AND NOT EXISTS (SELECT FROM pg_depend owner
                  WHERE (owner.classid, owner.objid, owner.deptype)
                        = (pg_depend.classid, pg_depend.objid, 'i'));

SELECT is_empty($$ SELECT object FROM members WHERE coalesce(description, '') = '' $$,
  'every member of the extension has a comment');
SELECT isnt(obj_description('journal'::regnamespace, 'pg_namespace'), NULL, 'so has its schema');

CREATE VIEW journal.bare AS SELECT 1 AS one;
ALTER EXTENSION journal ADD VIEW journal.bare;
SELECT results_eq($$ SELECT object FROM members WHERE description IS NULL $$,
  ARRAY['view journal.bare'], 'a member without one is found');

SELECT * FROM finish();

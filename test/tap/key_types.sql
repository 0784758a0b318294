\i test/fixtures/keys.sql
SELECT no_plan();

-- This file defines some fifty kinds, which is bulk work where caches are discarded.
ALTER PROCEDURE entity SET debug_discard_caches = 0;

-- The last write names the row by its own key. With a statement trigger it goes through SQL.
CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE FUNCTION check_spelling(s spellings) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
  kind constant text := 'k' || s.number;
  version bigint;
BEGIN
  CALL entity(kind, format('id %s PRIMARY KEY', s.type));
  PERFORM journal.append(kind, s.first, 'Made');
  CALL unusual_settings();
  PERFORM journal.append(kind, s.second, 'Counted');
  EXECUTE format('CREATE TRIGGER t BEFORE UPDATE ON %I EXECUTE FUNCTION nothing()', kind);
  EXECUTE format($q$ SELECT journal.append(%1$L, id, 'Counted') FROM %1$I $q$, kind) INTO version;
  RETURN NEXT is(ids(kind) || version::text, ARRAY[s.id, '3'], format('%s %s has one history', s.type, s.first));
  RETURN NEXT is_empty(format('SELECT * FROM journal.verify_all(%L)', kind), 'which verifies');
  RETURN NEXT set_eq(format('SELECT id, n FROM journal.as_of(NULL::%I, ''infinity'')', kind),
                     format('SELECT id, n FROM %I', kind), 'and replays');
  RESET ALL;
END $$;
SELECT check_spelling(s) FROM spellings s;

CALL entity('moment', 'id timestamptz(0) PRIMARY KEY');
CALL entity('day', 'id date PRIMARY KEY');
CALL entity('cost', 'id price PRIMARY KEY');
CALL entity('code', 'id char(2) PRIMARY KEY');
CALL entity('label', 'id name PRIMARY KEY');
CALL entity('word', 'id text PRIMARY KEY');
CALL unusual_settings();
SELECT journal.append('moment', '2024-02-01 10:00', 'Made'), journal.append('moment', '2024-02-01 05:00 EST', 'Counted'),
       journal.append('moment', timestamp '2024-02-01 10:00', 'Counted'), journal.append('day', '02/01/2024', 'Made');
SELECT is(ids('moment') || ids('day'), ARRAY['2024-02-01 10:00:00+00', '2024-02-01'], 'no setting changes how an id is read');
SELECT is(timestamptz '2024-02-01 10:00Z'::text, '01/02/2024 15:45:00 +0545', 'and the session keeps its settings');
RESET ALL;

SELECT is(journal.version('day', timestamp '2024-02-01'), 1::bigint, 'a value of a similar type names the history');
SELECT is(journal.append('cost', 3, 'Made') + journal.append('cost', 3.0::float8, 'Counted'), 3::bigint, 'as any number does');
SELECT throws_ok(format($$ SELECT journal.append(%L, %s, 'Made') $$, kind, id), 'JN010', NULL, kind || ' refuses ' || id)
FROM (VALUES ('cost', '1.234'), ('cost', $$'1.234'$$), ('cost', '12345'), ('cost', $$'{}'::jsonb$$), ('cost', 'true'),
             ('moment', $$'2024-02-01 10:00:00.4'$$), ('moment', $$timestamptz '2024-02-01 10:00:00.4'$$),
             ('moment', $$'now'$$), ('day', $$'Today'$$), ('day', $$timestamp '2024-02-01 10:00'$$), ('day', $$''$$),
             ('day', $$'2024-02-30'$$), ('code', $$'abc'$$), ('code', $$' '$$), ('label', $$repeat('x', 64)$$),
             ('k4', '1e2000'), ('k24', $$'diamonds'$$), ('word', 'current_date'), ('word', '1.5')) AS wrong (kind, id);
SELECT throws_ok($$ SELECT journal.append('cost', -1, 'Made') $$, '23514', NULL, 'a domain checks a new key');

SELECT throws_like(format($$ CALL entity('bad', 'id %s') $$, key), reason, key || ' is refused')
FROM (VALUES ('jsonb PRIMARY KEY', '%equal values may be written differently%'),
             ('numeric[] PRIMARY KEY', '%equal values may be written differently%'),
             ('numrange PRIMARY KEY', '%equal values may be written differently%'),
             ('regclass PRIMARY KEY', '%of type regclass%'),
             ('money PRIMARY KEY', '%lc_monetary%'),
             ('integer PRIMARY KEY DEFERRABLE', '%deferrable key%')) AS bad (key, reason);

CREATE TABLE old (id numeric PRIMARY KEY, n integer NOT NULL, version integer);
INSERT INTO old VALUES (1.00, 0, 1);
SELECT journal.define_entity('old', 'old'), journal.define_event('old', 'Made', on_create => 'n = 0');
SELECT is(journal.adopt('old', 1, 'Made', '{}'), 1::bigint, 'a row may write its key with more zeros than its id');
SELECT is_empty($$ SELECT * FROM journal.verify_all('old') $$, 'and still verifies');

CREATE TABLE doubled (half integer NOT NULL, id integer GENERATED ALWAYS AS (half * 2) STORED PRIMARY KEY, version integer);
SELECT journal.define_entity('doubled', 'doubled'),
       journal.define_event('doubled', 'Set', on_create => $$ half = (event.data->>'half')::integer $$,
                                              on_update => $$ half = (event.data->>'half')::integer $$);
SELECT is(journal.append('doubled', 4, 'Set', '{"half": 2}'), 1::bigint, 'a key may be generated');
SELECT throws_like($$ SELECT journal.append('doubled', 6, 'Set', '{"half": 5}') $$, '%key was changed%', 'but must come out as the id');
SELECT throws_like($$ SELECT journal.append('doubled', 4, 'Set', '{"half": 5}') $$, '%key was changed%', 'and stay so');
SELECT is_empty($$ SELECT * FROM journal.verify_all('doubled') $$, 'it verifies');
SELECT throws_ok($$ SELECT journal.create('doubled', 'Set', '{"half": 3}') $$, 'JN011', NULL, 'there is no id to draw');

SELECT * FROM finish();

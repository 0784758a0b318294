-- The journal finds a row's partition by itself, so each layout is compared with a plain INSERT.
SELECT no_plan();

CREATE FUNCTION define_counter(kind text) RETURNS void LANGUAGE sql AS $$
  SELECT journal.define_entity(kind, kind::regclass);
  SELECT journal.define_event(kind, 'Counted', on_create => 'n = 1', on_update => 'n = n + 1');
  SELECT journal.define_event(kind, 'Gone', delete_when => 'true');
  SELECT NULL::void $$;

-- `partitions` creates the children of the table %1$s, with names that start as its own.
CREATE FUNCTION routes(kind text, key text, partitioning text, partitions text, ids text[])
RETURNS SETOF text LANGUAGE plpgsql AS $body$
DECLARE
  twin constant text := 'twin_' || kind;
  name text;
BEGIN
  FOREACH name IN ARRAY ARRAY[kind, twin] LOOP
    EXECUTE format('CREATE TABLE %s (id %s PRIMARY KEY, n integer, version integer) PARTITION BY %s', name, key, partitioning);
    EXECUTE format(partitions, name);
  END LOOP;
  PERFORM define_counter(kind);
  PERFORM journal.append(kind, id, 'Counted') FROM unnest(ids || ids) id;
  PERFORM journal.append(kind, ids[1], 'Gone');
  EXECUTE format('INSERT INTO %s SELECT unnest(%L::%s[]), 2, 2', twin, ids[2:], key);
  RETURN NEXT bag_eq(format($$ SELECT 'twin_' || tableoid::regclass AS place, * FROM %s $$, kind),
                     format('SELECT tableoid::regclass::text AS place, * FROM %s', twin), kind || ': rows are where INSERT puts them');
  RETURN NEXT ok(bool_and((journal.verify(kind, id)).ok), kind || ': and are found there') FROM unnest(ids) id;
END $body$;

SELECT routes('ranges', 'integer', 'RANGE (id)', $$
  CREATE TABLE %1$s_low PARTITION OF %1$s FOR VALUES FROM (MINVALUE) TO (0);
  CREATE TABLE %1$s_first PARTITION OF %1$s FOR VALUES FROM (0) TO (10);
  CREATE TABLE %1$s_high PARTITION OF %1$s FOR VALUES FROM (20) TO (MAXVALUE);
  CREATE TABLE %1$s_gap PARTITION OF %1$s DEFAULT $$, '{5,-2147483648,-1,0,9,10,19,20,2147483647}');
SELECT routes('lists', 'varchar(9)', 'LIST (id)', $$
  CREATE TABLE %1$s_bd PARTITION OF %1$s FOR VALUES IN ('b', 'd', NULL);
  CREATE TABLE %1$s_f PARTITION OF %1$s FOR VALUES IN ('f');
  CREATE TABLE %1$s_rest PARTITION OF %1$s DEFAULT $$, '{x,a,b,c,d,e,f,g}');
SELECT routes('hashes', 'uuid', 'HASH (id)', $$
  CREATE TABLE %1$s_half PARTITION OF %1$s FOR VALUES WITH (MODULUS 2, REMAINDER 0);
  CREATE TABLE %1$s_one PARTITION OF %1$s FOR VALUES WITH (MODULUS 4, REMAINDER 1);
  CREATE TABLE %1$s_three PARTITION OF %1$s FOR VALUES WITH (MODULUS 4, REMAINDER 3) $$,
  ARRAY(SELECT md5(n::text) FROM generate_series(1, 12) n));
SELECT routes('levels', 'bigint', 'RANGE (id)', $$
  CREATE TABLE %1$s_small PARTITION OF %1$s FOR VALUES FROM (0) TO (6) PARTITION BY HASH (id);
  CREATE TABLE %1$s_even PARTITION OF %1$s_small FOR VALUES WITH (MODULUS 2, REMAINDER 0);
  CREATE TABLE %1$s_odd PARTITION OF %1$s_small FOR VALUES WITH (MODULUS 2, REMAINDER 1);
  CREATE TABLE %1$s_rest PARTITION OF %1$s DEFAULT PARTITION BY LIST (id);
  CREATE TABLE %1$s_six PARTITION OF %1$s_rest FOR VALUES IN (6, 9007199254740993);
  CREATE TABLE %1$s_other PARTITION OF %1$s_rest DEFAULT $$, '{0,1,2,3,4,5,6,7,9007199254740992,9007199254740993}');
SELECT routes('doubled', 'text', 'RANGE (id, id)', $$
  CREATE TABLE %1$s_early PARTITION OF %1$s FOR VALUES FROM ('a', 'a') TO ('m', 'n');
  CREATE TABLE %1$s_late PARTITION OF %1$s DEFAULT $$, '{x,a,m,n}');

-- Partitions that differ from their parent
CREATE TABLE tally (id integer PRIMARY KEY, n integer, note text DEFAULT 'parent', version integer) PARTITION BY RANGE (id);
CREATE TABLE shuffled (version integer, junk text, note text DEFAULT 'child', n integer CHECK (n < 3), id integer NOT NULL);
ALTER TABLE shuffled DROP junk;
ALTER TABLE tally ATTACH PARTITION shuffled FOR VALUES FROM (0) TO (10);
CREATE TABLE watched PARTITION OF tally FOR VALUES FROM (10) TO (20);
CREATE TABLE unfinished PARTITION OF tally FOR VALUES FROM (20) TO (30) PARTITION BY LIST (id);
SELECT define_counter('tally');

SELECT journal.append('tally', 1, 'Counted');
ALTER TABLE tally ADD late integer NOT NULL DEFAULT 7;
SELECT is(journal.write('tally', 1, '[{"type": "Counted"}]')->'row', '{"id": 1, "n": 2, "note": "parent", "version": 2, "late": 7}',
  'columns in another order, a dropped one and one that was added later');
SELECT results_eq('TABLE shuffled', $$ VALUES (2, 'parent', 2, 1, 7) $$, 'are stored in the partition''s order');
SELECT throws_ok($$ SELECT journal.append('tally', 1, 'Counted') $$, '23514', NULL, 'a partition''s own constraint holds');
CREATE UNIQUE INDEX ON shuffled (note);
SELECT throws_ok($$ SELECT journal.append('tally', 2, 'Counted') $$, '23505', NULL, 'and its own index');

CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.note = TG_OP; RETURN NEW; END $$;
SELECT journal.append('tally', 10, 'Counted');
CREATE TRIGGER stamp BEFORE INSERT OR UPDATE ON watched FOR EACH ROW EXECUTE FUNCTION stamp();
SELECT journal.append('tally', 10, 'Counted'), journal.append('tally', 11, 'Counted');
SELECT bag_eq('SELECT id, note FROM watched', $$ VALUES (10, 'UPDATE'), (11, 'INSERT') $$, 'a BEFORE trigger on one partition fires');
DROP TRIGGER stamp ON watched;

SELECT throws_ok(format($$ SELECT journal.append('tally', %s, 'Counted') $$, id), '23514', NULL, 'no partition takes ' || id)
FROM unnest('{20,30}'::integer[]) id;
SELECT is(journal.version('tally', 30), 0::bigint, 'such an id has no history');

CREATE FUNCTION rewrite() RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN CLUSTER watched USING watched_pkey; RETURN true; END $$;
SELECT journal.define_event('tally', 'Rewritten', require => 'rewrite()', on_update => 'n = 0');
SELECT throws_ok($$ SELECT journal.append('tally', 10, 'Rewritten') $$, 'JN005', NULL, 'a rule that moves the partition''s rows');

SELECT throws_ok('CREATE UNLOGGED TABLE brief PARTITION OF unfinished DEFAULT', 'JN011', NULL, 'no partition may be unlogged');
SELECT throws_ok('ALTER TABLE watched SET UNLOGGED', 'JN011', NULL, 'or become so');
CREATE TABLE shaky (LIKE tally INCLUDING ALL) PARTITION BY LIST (id);
CREATE UNLOGGED TABLE brief PARTITION OF shaky DEFAULT;
SELECT throws_ok($$ SELECT journal.define_entity('shaky', 'shaky') $$, 'JN011', NULL, 'or be so from before');
SELECT is_empty($$ SELECT * FROM journal.verify_all('tally') $$, 'every row equals its replay');

SELECT finish();

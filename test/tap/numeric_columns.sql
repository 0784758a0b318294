-- A reducer's number is stored as PostgreSQL's cast would store it, unless that cast would round it.
SELECT no_plan();

CREATE TABLE numbers AS
SELECT sign * number AS number
FROM unnest('{0, 0.00, 1, 1.5, 1.50, 1.500, 1.505, 0.0001, 0.00001, 0.00000012, 99.99, 100.00, 1200, 9999,
              9999.99, 10000, 10000.00, 99999999.99, 100000000.00, 9999999999.99, 10000000000.00, 1e70,
              1e300, 1e-63, 1e-64, NaN, Infinity}'::numeric[]) number,
     unnest('{1, -1}'::integer[]) sign;

CREATE FUNCTION by_cast(number numeric, type text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  stored numeric;
BEGIN
  EXECUTE format('SELECT $1::%s', type) INTO stored USING number;
  RETURN CASE WHEN stored = number THEN stored::text ELSE 'JN012' END;
EXCEPTION WHEN OTHERS THEN
  RETURN SQLSTATE;
END $$;

CREATE FUNCTION by_reducer(number numeric, type text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  PERFORM journal.append(type, 'a', 'Set', jsonb_build_object('number', number::text));
  RETURN journal.replay(type, 'a')->>'amount';
EXCEPTION WHEN OTHERS THEN
  RETURN SQLSTATE;
END $$;

CREATE TABLE types AS
SELECT format('numeric(%s)', limits) AS type, 'amounts' || place AS name
FROM unnest(ARRAY['4,0', '4,2', '6,2', '12,2', '5,5', '3,8', '4,-2', '70,63', '70,64', '1000,4'])
     WITH ORDINALITY AS each (limits, place);
SELECT format('CREATE TABLE %s (id text PRIMARY KEY, amount %s, version integer)', name, type) FROM types \gexec
SELECT count(journal.define_entity(type, name::regclass, events_table => name || '_events')) FROM types \gset
SELECT count(journal.define_event(type, 'Set', on_create => change, on_update => change))
FROM types, (VALUES ($$ amount = (event.data->>'number')::numeric $$)) v (change) \gset

SELECT is(array_agg(by_reducer(number, type)), array_agg(by_cast(number, type)), type)
FROM types, numbers GROUP BY type;

SELECT * FROM finish();

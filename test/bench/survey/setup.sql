-- One of everything, for survey.bench.mjs, with :histories histories in each large kind.
CREATE TABLE plain (id text PRIMARY KEY, tenant text NOT NULL, total numeric(12,2) NOT NULL, version integer);
CREATE TABLE policed (LIKE plain INCLUDING ALL);
CREATE TABLE parted (LIKE plain INCLUDING ALL) PARTITION BY HASH (id);
SELECT format('CREATE TABLE part%s PARTITION OF parted FOR VALUES WITH (MODULUS 8, REMAINDER %1$s)', n)
FROM generate_series(0, 7) n \gexec
SELECT format('CREATE TABLE k%s (LIKE plain INCLUDING ALL)', n) FROM generate_series(1, 50) n \gexec
CREATE TABLE spare (LIKE plain INCLUDING ALL);

SELECT journal.define_entity(kind, kind::regclass),
       journal.define_event(kind, 'Opened', on_create => $$ tenant = 'app', total = 0 $$),
       journal.define_event(kind, 'Added', schema => '{"required": ["price"]}', require => 'total >= 0',
         on_update => $$ total = total + (event.data->>'price')::numeric $$, erased => $$ event.data - 'note' $$)
FROM unnest('{plain,policed,parted}'::text[] || ARRAY(SELECT 'k' || generate_series(1, 50))) kind;
SELECT journal.define_stream(kind, any_type => true) FROM unnest('{stream,mail,bulk,small}'::text[]) kind;
SELECT journal.define_stream(kind), journal.define_event(kind, 'Added', erased => $$ event.data - 'customer' $$)
FROM unnest('{tagged,old,trimmed}'::text[]) kind;
SELECT journal.define_tag('customer', 'tagged', $$ event.data->>'customer' $$);
CREATE TABLE tracked (id integer PRIMARY KEY, tenant text NOT NULL, total numeric(12,2) NOT NULL);
INSERT INTO tracked SELECT n, 'app', 0 FROM generate_series(1, :histories) n;
CREATE TABLE untracked (LIKE tracked INCLUDING ALL);
INSERT INTO untracked TABLE tracked;
SELECT journal.track('tracked');
SELECT journal.define_meta(erased => $$ event.meta - 'actor' $$), journal.define_upcast('small', 'Old', 'New');

CREATE FUNCTION ignore(event journal.event) RETURNS void LANGUAGE plpgsql AS 'BEGIN END';
CREATE FUNCTION ignore_job(event journal.event, job_id uuid) RETURNS void LANGUAGE plpgsql AS 'BEGIN END';
CREATE FUNCTION reset_nothing() RETURNS void LANGUAGE plpgsql AS 'BEGIN END';
CREATE FUNCTION add(input jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
  RETURN to_jsonb(journal.append('plain', input->>'id', 'Added', '{"price": 1}'));
END $$;
CREATE FUNCTION refused() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM journal.reject('CONFLICT', 'No.');
EXCEPTION WHEN SQLSTATE 'PT409' THEN
END $$;
SELECT journal.define_command('add', 'add'), journal.define_effect('outside', 'mail'),
       journal.define_effect('bulk', 'bulk'),
       journal.define_effect('handled', 'small', 'ignore_job', '{Handled}'),
       journal.define_service('nowhere', 'http://localhost/never-used'),
       journal.define_projection('behind', '{small}', 'ignore', mode => 'async'),
       journal.define_projection('inline', '{small}', 'ignore', reset => 'reset_nothing');

SELECT count(journal.append(kind, n, 'Opened'))
FROM unnest('{plain,policed,parted,stream,mail}'::text[]) kind, generate_series(1, :histories) n;
SELECT count(journal.append('plain', n, 'Added', '{"price": 19.99, "note": "by the door"}', meta => jsonb_build_object('actor', n)))
FROM generate_series(1, 3), generate_series(1, :histories) n;
SELECT count(journal.append('k' || k, n, 'Opened')) FROM generate_series(1, :histories / 50) n, generate_series(1, 50) k;
SELECT count(journal.append('small', n, 'Old')) FROM generate_series(1, :histories / 10) n;
SELECT count(journal.append(kind, n, 'Added', jsonb_build_object('customer', n, 'price', 19.99)))
FROM unnest('{tagged,old,trimmed}'::text[]) kind, generate_series(1, :histories) n;
CALL journal.archive('old', 'infinity');
SELECT count(journal.save_snapshot('stream', n, 1, '{"total": 1}')) FROM generate_series(1, :histories) n;
CREATE VIEW source AS
SELECT n AS position, 'stream' AS kind, 'imported' || pg_backend_pid() AS entity_id, 'x' AS type, '{}'::jsonb AS data
FROM generate_series(1, 100) n;

SET journal.allow_direct_writes = on;
INSERT INTO k50 SELECT 'old' || n, 'app', 0, 0 FROM generate_series(0, 15) n;

CREATE ROLE app LOGIN;
GRANT SELECT, INSERT, UPDATE ON plain, policed, parted, stream_events, mail_events, small_events,
  bulk_events, tracked, tagged_events, old_events TO app;
SELECT format('GRANT SELECT, INSERT, UPDATE ON k%s TO app', n) FROM generate_series(1, 50) n \gexec
ALTER TABLE policed ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON policed USING (tenant = current_user);
SET ROLE app;
SELECT journal.subscribe('all', partitions => 16), journal.subscribe('one', '{plain}', partitions => 16);
RESET ROLE;
VACUUM ANALYZE;

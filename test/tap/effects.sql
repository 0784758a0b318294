-- Defining effects, the jobs that writes add, and claims, in one session.
SELECT no_plan();
\i test/fixtures/orders.sql

CREATE FUNCTION noop(event journal.event, job_id uuid) RETURNS void LANGUAGE sql AS '';
CREATE FUNCTION state_of(statement text) RETURNS text LANGUAGE sql RETURN failure(statement)->>'state';
CREATE FUNCTION jobs_of(name text) RETURNS text LANGUAGE sql RETURN (
  SELECT coalesce(string_agg(format('%s.%s %s', entity_id, version, state), ', ' ORDER BY entity_id, version), '')
  FROM journal.jobs WHERE effect = name);
CREATE FUNCTION job(name text, id text, at bigint DEFAULT 1) RETURNS journal.jobs LANGUAGE sql RETURN (
  SELECT j FROM journal.jobs j WHERE effect = name AND entity_id = id AND version = at);
CREATE FUNCTION take(name text, lease interval DEFAULT NULL) RETURNS text LANGUAGE sql RETURN (
  SELECT coalesce(string_agg(format('%s.%s', entity_id, version), ' '), '') FROM journal.claim(name, 100, lease));
CREATE FUNCTION done(j journal.jobs) RETURNS boolean LANGUAGE sql RETURN journal.ack(j.job_id, j.attempt);
CREATE FUNCTION failed(j journal.jobs, delay interval DEFAULT NULL) RETURNS boolean LANGUAGE sql
RETURN journal.nack(j.job_id, j.attempt, 'no luck', delay);
CREATE FUNCTION log(id text, VARIADIC types text[]) RETURNS bigint LANGUAGE sql
RETURN journal.append_batch('log', id, (SELECT jsonb_agg(jsonb_build_object('type', t, 'data', '{}'::jsonb)) FROM unnest(types) t));

-- Definitions
SELECT is(state_of(format('SELECT journal.define_effect(%s)', arguments)), state, arguments)
FROM (VALUES
  ($$ '', 'order' $$, 'JN011'),
  ($$ NULL, 'order' $$, 'JN013'),
  ($$ 'e', 'nothing' $$, 'JN014'),
  ($$ 'e', 'order', 'missing' $$, 'JN011'),
  ($$ 'e', 'order', 'place' $$, 'JN011'),
  ($$ 'e', 'order', 'noop', service => 's' $$, 'JN011'),
  ($$ 'e', 'order', service => 'missing' $$, 'JN011'),
  ($$ 'e', 'order', types => '{Plaecd}' $$, 'JN011'),
  ($$ 'e', 'order', types => '{}' $$, 'JN011'),
  ($$ 'e', 'order', types => '{NULL}' $$, 'JN013'),
  ($$ 'e', 'order', cancel_on => '{Piad}' $$, 'JN011'),
  ($$ 'e', 'order', max_attempts => 0 $$, 'JN011'),
  ($$ 'e', 'order', timeout => '0' $$, 'JN011'),
  ($$ 'e', 'order', timeout => '-1s' $$, 'JN011'),
  ($$ 'e', 'order', run_at => 'event.version' $$, 'JN011'),
  ($$ 'e', 'order', run_at => 'status' $$, 'JN011')) AS cases (arguments, state);

SELECT journal.define_effect('mail', 'order', types => '{Placed,Paid}', max_attempts => 2);
SELECT lives_ok($$ SELECT journal.define_effect('mail', 'order', types => '{Paid,Placed}', max_attempts => 2) $$,
  'a repeat does nothing');
SELECT is(state_of($$ SELECT journal.define_effect('mail', 'order') $$), 'JN011', 'a change needs replace');
SELECT is(state_of($$ SELECT journal.define_effect('mail', 'log', replace => true) $$), 'JN011', 'the kind is fixed');
SELECT is(state_of($$ SELECT journal.drop_effect('none') $$), 'JN014');
SELECT lives_ok($$ SELECT journal.drop_effect('none', if_exists => true) $$);

SELECT is(state_of('SELECT journal.' || call), state, call) FROM (VALUES
  ($$ claim('none') $$, 'JN014'), ($$ claim(NULL) $$, 'JN013'), ($$ claim('mail', -1) $$, 'JN013'),
  ($$ claim('mail', 1, '0') $$, 'JN013'), ($$ claim('mail', 1, '1000 years') $$, 'JN013'),
  ($$ claim('mail', wait => '-1s') $$, 'JN013'), ($$ ack(NULL, 1) $$, 'JN013'),
  ($$ nack(gen_random_uuid(), 1, NULL) $$, 'JN013'), ($$ pause('none') $$, 'JN014')) AS cases (call, state);
SELECT is(state_of('CALL journal.drain()'), '25001', 'drain needs to commit');
SELECT ok(NOT (journal.ack(id, 1) OR journal.extend(id, 1) OR journal.retry(id) OR journal.discard(id)),
  'an unknown job gives false') FROM gen_random_uuid() id;

-- Claims
SELECT place('a'), journal.append('order', 'a', 'Noted'), place('b');
SELECT failure($$ SELECT place('c'), 1 / (random() * 0)::int $$) IS NOT NULL;
SELECT is(jobs_of('mail'), 'a.1 waiting, b.1 waiting', 'one job for each matching event that stays');
SELECT results_eq($$ SELECT backlog, oldest_due, dead FROM journal.effects $$,
  $$ SELECT 2::bigint, (job('mail', 'a')).run_at, 0::bigint $$);
SELECT ok(NOT done(job('mail', 'a')), 'a job that nobody claimed takes no answer');
SELECT (job('mail', 'a')).job_id AS first_id \gset
SELECT results_eq($$ SELECT * FROM journal.claim('mail', 1) $$,
  format($$ SELECT %L::uuid, 1, * FROM journal.load('order', 'a', max_count => 1) $$, :'first_id'),
  'a claim gives the oldest job with its event');
SELECT is(take('mail'), 'b.1', 'a leased job is not given twice');
SELECT ok(done(job('mail', 'b')));
SELECT is(jobs_of('mail'), 'a.1 running');
SELECT ok(journal.extend(:'first_id', 1, '1 hour'));
SELECT ok((job('mail', 'a')).run_at > now() + '59 min', 'extend moves the end of the lease');
SELECT is(current_setting('journal.retry_delay'), '1s');
SET journal.retry_delay = '20min';
SELECT now() AS before_failure \gset
SELECT ok(failed(job('mail', 'a')));
SELECT ok(state = 'waiting' AND last_error = 'no luck'
  AND run_at BETWEEN timestamptz :'before_failure' + '10min' AND now() + '20min',
  'a failure waits from half of the delay to all of it') FROM job('mail', 'a');
SELECT ok(NOT journal.ack(:'first_id', 1), 'one answer for each attempt');
SELECT is(take('mail'), '');
SELECT ok(journal.retry(:'first_id'));
SELECT is(take('mail'), 'a.1', 'retry makes it due');
SELECT ok(NOT journal.retry(:'first_id'), 'a running job is not retried');
SELECT ok(journal.nack(:'first_id', 2, repeat('€', 5000)));
SELECT results_eq($$ SELECT state, last_error FROM journal.jobs $$, $$ VALUES ('dead', repeat('€', 666)) $$,
  'dead after max_attempts, with the error cut between characters');
SELECT results_eq($$ SELECT backlog, oldest_due IS NULL, dead FROM journal.effects $$, $$ VALUES (0::bigint, true, 1::bigint) $$);
SELECT ok(journal.retry(:'first_id'));
SELECT is(take('mail', '1 microsecond'), 'a.1');
SELECT is(take('mail', '1 microsecond'), 'a.1', 'a lease that ran out is taken over');
SELECT ok(NOT (journal.ack(:'first_id', 3) OR journal.nack(:'first_id', 3, '') OR journal.extend(:'first_id', 3)),
  'and its holder is refused');
SELECT is(take('mail'), '');
SELECT results_eq($$ SELECT state, attempt, last_error FROM journal.jobs $$,
  $$ VALUES ('dead', 4, 'the lease ran out with no answer') $$, 'leases that run out count');
SELECT ok(journal.discard(:'first_id'));
SELECT place('late');
SELECT take('mail', '1 microsecond');
SELECT ok(done(job('mail', 'late')), 'a late answer counts if nobody took over');

SELECT journal.pause('mail'), place('paused');
SELECT is(take('mail'), '', 'a paused effect gives no job');
SELECT journal.define_effect('mail', 'order', replace => true);
SELECT ok(paused, 'replace keeps the pause') FROM journal.effects;
SELECT journal.resume('mail');
SELECT is(take('mail'), 'paused.1');
SELECT journal.drop_effect('mail');
SELECT is_empty('TABLE journal_private.jobs', 'jobs go with their effect');

-- ordered
SELECT journal.define_effect('line', 'log', ordered => true, max_attempts => 2);
SELECT log('a', 'x', 'x'), log('b', 'x');
SELECT log('a', 'x');
SELECT is(take('line'), 'a.1 b.1', 'one job of each history');
SELECT is(take('line'), '');
SELECT failed(job('line', 'a'), '1 hour'), done(job('line', 'b'));
SELECT is(take('line'), '', 'a job that waits for its next attempt holds back the rest');
SELECT journal.retry((job('line', 'a')).job_id);
SELECT is(take('line'), 'a.1');
SELECT failed(job('line', 'a'));
SELECT is(take('line'), '', 'so does a dead one');
SELECT is(jobs_of('line'), 'a.1 dead, a.2 held, a.3 held');
SELECT journal.discard((job('line', 'a', 2)).job_id);
SELECT is(take('line'), '', 'also when the job behind it goes');
SELECT journal.discard((job('line', 'a')).job_id);
SELECT is(take('line'), 'a.3');
SELECT log('a', 'x', 'x');
SELECT journal.define_effect('line', 'log', replace => true);
SELECT is(take('line'), 'a.4 a.5', 'held jobs are let go when the order is dropped');
SELECT log('c', 'x', 'x');
SELECT journal.define_effect('line', 'log', ordered => true, replace => true);
SELECT is(take('line'), 'c.1', 'waiting jobs come under a new order');
SELECT journal.drop_effect('line');

-- run_at and cancel_on
SELECT journal.define_effect('later', 'log', types => '{due}', cancel_on => '{stop}', ordered => true,
  run_at => $$ (event.data->>'at')::timestamptz $$);
SELECT journal.append('log', 's', 'due', '{"at": "2100-01-01 10:00"}'), journal.append('log', 's', 'due');
SELECT is((job('later', 's')).run_at, '2100-01-01 10:00Z');
SELECT is(take('later'), 's.2', 'NULL is now, and a job that is not due holds nothing back');
SELECT journal.retry((job('later', 's')).job_id);
SELECT is(take('later'), '', 'it still waits for a running job of a later version');
SELECT done(job('later', 's', 2));
SELECT is(take('later'), 's.1');
SELECT journal.append('log', 's', 'due', '{"at": "infinity"}'), log('t', 'due');
SELECT lives_ok($$ SELECT journal.append('log', 's', 'due', '{"at": "soon"}') $$, 'a run_at that fails does not fail the write');
SELECT ok(state = 'dead' AND last_error LIKE 'run_at: invalid input%', 'its job is dead') FROM job('later', 's', 4);
SELECT log('s', 'stop');
SELECT is(jobs_of('later'), 's.1 running, t.1 waiting', 'cancel_on removes the jobs of its history that are not leased');
SELECT ok(failed(job('later', 's')));
SELECT is(jobs_of('later'), 't.1 waiting', 'and a leased one gets no other attempt');
SELECT log('t', 'due', 'stop', 'due');
SELECT is(jobs_of('later'), 't.4 waiting', 'inside a batch, only earlier events are cancelled');
SELECT journal.define_effect('quiet', 'log', types => '{key}', cancel_on => '{key}');
SELECT log('u', 'key'), log('u', 'key', 'key');
SELECT is(jobs_of('quiet'), 'u.3 waiting', 'a type may replace its own job');

-- Upcasts
SELECT journal.define_upcast('log', 'old', 'new', $$ jsonb_build_object('n', 10 / (event.data->>'n')::int) $$);
SELECT journal.define_effect('fresh', 'log', types => '{new}', max_attempts => 1);
SELECT journal.append('log', 'v', 'old', '{"n": 2}'), journal.append('log', 'v', 'old', '{"n": 5}');
SELECT journal.define_upcast('log', 'old', 'new', $$ jsonb_build_object('n', 9 / ((event.data->>'n')::int - 2)) $$, true);
SELECT results_eq($$ SELECT version, type, data FROM journal.claim('fresh') $$,
  $$ VALUES (2::bigint, 'new', '{"n": 3}'::jsonb) $$, 'filters and claims see upcast events');
SELECT ok(state = 'dead' AND last_error LIKE 'division by zero%', 'an upcast that fails, fails its job alone')
FROM job('fresh', 'v');

-- Migrations
CREATE FUNCTION deadline(timestamptz) RETURNS timestamptz LANGUAGE plpgsql AS $$ BEGIN RETURN $1 + '1 day'; END $$;
SELECT journal.define_effect('handled', 'order', 'noop', run_at => 'deadline(event.recorded_at)');
SELECT is(state_of($$ SELECT journal.claim('handled') $$), 'JN013', 'a handler''s jobs cannot be claimed');
ALTER FUNCTION noop RENAME TO idle;
SELECT is(handler, 'public.idle', 'a renamed handler is followed') FROM journal.effects WHERE name = 'handled';
SELECT alike(failure('DROP FUNCTION idle')->>'message', '%effect "handled"%', 'dropping it is refused by name');
SELECT alike(failure('DROP FUNCTION deadline')->>'message', '%effect "handled"%', 'as is dropping what run_at calls');
SELECT journal.drop_stream('log');
SELECT results_eq('SELECT name FROM journal.effects', $$ VALUES ('handled') $$, 'effects go with their kind');
SELECT is_empty('TABLE journal_private.jobs');

SELECT * FROM finish();

CREATE TABLE counters (id integer PRIMARY KEY, n integer NOT NULL DEFAULT 0, version integer);
SELECT journal.define_entity('counter', 'counters');
SELECT journal.define_event('counter', 'Bumped', on_create => 'n = 1', on_update => 'n = n + 1');

SET journal.trace = on;
SELECT journal.append_batch('counter', 1, '[{"type": "Bumped"}, {"type": "Bumped"}]');
SELECT journal.replay('counter', 1);
SELECT journal.append('counter', 1, 'Bumped', expected_version => 1);
RESET journal.trace;
SELECT journal.append('counter', 1, 'Bumped');

SELECT sqlstate, code, http_status FROM journal.errors;

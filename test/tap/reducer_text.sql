-- Unusual reducer text: what the fuzz has found, and text that is very long or deep.
SELECT plan(13);

CREATE TYPE pair AS (x integer, y text);
CREATE TABLE things (id text PRIMARY KEY, version integer NOT NULL DEFAULT 0, n integer DEFAULT 0,
                     doc jsonb DEFAULT '{}', list integer[] DEFAULT '{1,2}', pair pair);
CREATE FUNCTION stamp(label text, at timestamptz DEFAULT clock_timestamp()) RETURNS text IMMUTABLE
RETURN label || extract(epoch FROM at);
SELECT FROM journal.define_entity('thing', 'things');
SELECT FROM journal.define_event('thing', 'Made', on_create => '');
SELECT FROM journal.append('thing', '1', 'Made');

CREATE FUNCTION apply(reducer text, rule text DEFAULT NULL) RETURNS things LANGUAGE plpgsql AS $$
DECLARE
  type text := md5(concat(reducer, rule));
BEGIN
  PERFORM journal.define_event('thing', type, on_update => reducer, require => rule);
  PERFORM journal.append('thing', '1', type);
  RETURN (SELECT things FROM things);
END $$;

SELECT throws_ok($t$ SELECT apply('', $$ journal.reject(message => 'no', code => 'FORBIDDEN') $$) $t$,
                 'PT403', 'no', 'reject takes named arguments');
SELECT throws_like($t$ SELECT apply($$ pair.y = stamp('a') $$) $t$, 'BAD_DEFINITION%clock_timestamp%',
                   'a default argument may not read the clock');
SELECT is((apply($$ doc[stamp(at => 'epoch', label => 'k')] = '1' $$)).doc, '{"k0.000000": 1}',
          'a subscript may use named arguments');

SELECT is((apply($$ doc = '{"a": 0}' $$)).doc, '{"a": 0}');
SELECT is((apply($$ doc['a'] = '1', doc['b'] = doc['a'] $$)).doc, '{"a": 1, "b": 0}',
          'several members are set, each from the row as it was');
SELECT is((apply('list[1] = list[2], list[2] = list[1]')).list, '{2,1}', 'so are elements');
SELECT is((apply($$ pair.x = 1, pair.y = 'a' $$)).pair, '(1,a)'::pair, 'and fields');
SELECT throws_ok($t$ SELECT apply('list[1] = 1.5, list[2] = 2') $t$, 'JN012', NULL, 'no part may be rounded');
SELECT throws_like($t$ SELECT apply($$ list = '{}', list[1] = 1 $$) $t$, '%"list" is set twice%',
                   'the whole and a part cannot both be set');

SELECT throws_ok($t$ SELECT apply('n = ' || repeat('(', 20000) || 'n' || repeat(')', 20000)) $t$, 'JN011', NULL,
                 'parentheses 20,000 deep are refused');
SELECT throws_ok($t$ SELECT apply('n = n' || repeat('+n', 45000)) $t$, 'JN011', NULL,
                 'so is a sum of 45,000 terms');
SELECT throws_ok($t$ SELECT apply('n = n' || repeat(' ', 100000)) $t$, 'JN017', NULL,
                 'and text past the limit');

SELECT ok((SELECT ok FROM journal.verify('thing', '1')), 'replay agrees');
SELECT * FROM finish();

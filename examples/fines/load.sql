-- Appends the CSV log on psql's standard input, all of it or nothing.
\set ON_ERROR_STOP on
\encoding UTF8
BEGIN;

-- A date column would also take 01/02/2007, and guess the month.
CREATE DOMAIN pg_temp.iso_date AS text
  CONSTRAINT written_as_yyyy_mm_dd CHECK (VALUE ~ '^\d{4}-\d\d-\d\d$');

CREATE TEMPORARY TABLE log (
  case_id text NOT NULL, position integer NOT NULL, activity text NOT NULL,
  date pg_temp.iso_date NOT NULL, resource text,
  amount numeric, expense numeric, payment_amount numeric, total_payment_amount numeric,
  article integer, points integer, vehicle_class text, dismissal text, notification_type text,
  last_sent text, matricola text
);

-- FORCE_NULL reads "" as an empty cell, for writers that quote every field. \copy takes one line.
\copy log FROM pstdin (FORMAT csv, HEADER match, FORCE_NULL (resource, amount, expense, payment_amount, total_payment_amount, article, points, vehicle_class, dismissal, notification_type, last_sent, matricola))

-- An event's data is the filled cells of its row. Its position is the version that it must get, so
-- a repeated or skipped row is a CONFLICT.
SELECT count(journal.append('fine', case_id, activity, data, expected_version => position - 1))
       AS events_written
FROM (SELECT case_id, position, activity,
             jsonb_strip_nulls(to_jsonb(log)) - '{case_id,position,activity}'::text[] AS data
      FROM log ORDER BY case_id, position) AS in_order;

DROP TABLE log;
DROP DOMAIN pg_temp.iso_date;
COMMIT;

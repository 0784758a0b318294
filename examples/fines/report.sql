-- The totals are a plain query on the table. Only the last column replays the histories.
\set ON_ERROR_STOP on
\x on

SELECT (SELECT count(*) FROM fine_events) AS events,
       count(*) AS cases,
       (SELECT count(DISTINCT type) FROM fine_events) AS types,
       sum(amount) AS amounts,
       sum(expenses) AS expenses,
       sum(payments) AS payments,
       sum(paid) AS paid,
       count(*) FILTER (WHERE last_activity = 'Payment') AS ended_in_payment,
       count(*) FILTER (WHERE last_activity = 'Send for Credit Collection') AS ended_in_collection,
       count(*) FILTER (WHERE (journal.verify('fine', id)).ok) AS verified
FROM fines;

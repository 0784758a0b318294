-- A fine, as its events leave it.
\set ON_ERROR_STOP on

CREATE TABLE fines (
  id            text PRIMARY KEY,
  issued_on     date NOT NULL,
  amount        numeric(10,2) NOT NULL,
  expenses      numeric(10,2) NOT NULL DEFAULT 0,
  paid          numeric(10,2) NOT NULL DEFAULT 0,
  payments      integer NOT NULL DEFAULT 0,
  last_activity text NOT NULL,
  version       integer NOT NULL DEFAULT 0,
  CONSTRAINT sums_are_numbers CHECK (amount + expenses + paid <> 'NaN')
);

\o /dev/null
SELECT journal.define_entity('fine', 'fines');

SELECT journal.define_event('fine', 'Create Fine', on_create => $$
  issued_on = (event.data->>'date')::date,
  amount = (event.data->>'amount')::numeric,
  last_activity = event.type $$);

SELECT journal.define_event('fine', 'Add penalty', on_update => $$
  amount = (event.data->>'amount')::numeric,
  last_activity = event.type $$);

SELECT journal.define_event('fine', 'Send Fine', on_update => $$
  expenses = expenses + (event.data->>'expense')::numeric,
  last_activity = event.type $$);

SELECT journal.define_event('fine', 'Payment', on_update => $$
  paid = paid + (event.data->>'payment_amount')::numeric,
  payments = payments + 1,
  last_activity = event.type $$);

SELECT journal.define_event('fine', type, on_update => 'last_activity = event.type')
FROM unnest(ARRAY[
  'Insert Fine Notification', 'Send for Credit Collection', 'Insert Date Appeal to Prefecture',
  'Send Appeal to Prefecture', 'Receive Result Appeal from Prefecture',
  'Notify Result Appeal to Offender', 'Appeal to Judge']) AS type;
\o

-- Accounts, and a transfer that is safe to send again.

CREATE TABLE accounts (
  id text PRIMARY KEY,
  balance numeric(14,2) NOT NULL,
  version integer NOT NULL DEFAULT 0
);

SELECT journal.define_entity('account', 'accounts');
SELECT journal.define_event('account', 'Opened',
  on_create => $$ balance = (event.data->>'balance')::numeric $$);
SELECT journal.define_event('account', 'Withdrawn',
  require   => $$ balance >= (event.data->>'amount')::numeric
                  OR journal.reject('CONFLICT', 'The balance does not cover this.') $$,
  on_update => $$ balance = balance - (event.data->>'amount')::numeric $$);
SELECT journal.define_event('account', 'Deposited',
  on_update => $$ balance = balance + (event.data->>'amount')::numeric $$);

CREATE FUNCTION transfer(input jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  payer constant text := input->>'from';
  payee constant text := input->>'to';
BEGIN
  IF payer = payee THEN
    PERFORM journal.reject('BAD_REQUEST', 'A transfer needs two accounts.');
  END IF;
  -- One fixed order, so that opposite transfers wait for each other and never deadlock.
  PERFORM journal.lock_all('account', ARRAY[payer, payee]);
  IF (SELECT count(*) FROM accounts WHERE id IN (payer, payee)) < 2 THEN
    PERFORM journal.reject('NOT_FOUND', 'There is no such account.');
  END IF;
  PERFORM journal.append('account', payer, 'Withdrawn', input);
  PERFORM journal.append('account', payee, 'Deposited', input);
  RETURN jsonb_build_object('balance', balance, 'version', version) FROM accounts WHERE id = payer;
END $$;

SELECT journal.define_command('transfer', 'transfer', '{
  "type": "object", "required": ["from", "to", "amount"], "additionalProperties": false,
  "properties": {
    "from": {"type": "string"},
    "to": {"type": "string"},
    "amount": {"type": "number", "exclusiveMinimum": 0, "multipleOf": 0.01},
    "reference": {"type": "string", "maxLength": 140}}}');

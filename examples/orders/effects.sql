-- What follows from an order's events: mail, closing after payment, and expiry without it.
--
--   psql -f schema.sql -v mail_url=... -v mail_secret=whsec_... -f effects.sql

SELECT journal.define_event('order', 'OrderClosed',
  require   => $$ status = 'paid' $$,
  on_update => $$ status = 'closed' $$);
SELECT journal.define_event('order', 'OrderExpired',
  require   => $$ status = 'placed' $$,
  on_update => $$ status = 'expired' $$);

-- The mail service hears of each order's events in the order they happened.
SELECT journal.define_service('mail', :'mail_url', :'mail_secret');
SELECT journal.define_effect('mail_customer', 'order', service => 'mail', ordered => true,
  types => '{OrderPlaced, OrderPaid, OrderExpired}', timeout => '10s');

CREATE FUNCTION close_order(input jsonb) RETURNS jsonb LANGUAGE sql AS $$
  SELECT jsonb_build_object('version', journal.append('order', id, 'OrderClosed'))
  FROM own_order(input->>'id')
$$;
SELECT journal.define_command('close_order', 'close_order',
  '{"type": "object", "required": ["id"], "properties": {"id": {"type": "string"}}}');

-- A handler's writes commit once, together with the end of its job. It names its own actor.
CREATE FUNCTION close_after_payment(event journal.event, job_id uuid) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  PERFORM journal.run('close_order', jsonb_build_object('id', event.entity_id), '{"actor": "shop"}');
END $$;
SELECT journal.define_effect('close_after_payment', 'order', 'close_after_payment', '{OrderPaid}');

CREATE FUNCTION expire_order(event journal.event, job_id uuid) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  -- A payment removes the job while it waits, but may also come just as it runs.
  PERFORM journal.lock('order', event.entity_id);
  PERFORM journal.append('order', id, 'OrderExpired', meta => '{"actor": "shop"}')
  FROM orders WHERE id = event.entity_id AND status = 'placed';
END $$;
SELECT journal.define_effect('expire_order', 'order', 'expire_order', '{OrderPlaced}',
  run_at    => $$ event.recorded_at + interval '15 minutes' $$,
  cancel_on => '{OrderPaid, OrderCancelled}');

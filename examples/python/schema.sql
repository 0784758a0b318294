CREATE TABLE orders (id uuid PRIMARY KEY, total numeric(10,2) NOT NULL, status text NOT NULL, version integer);
SELECT journal.define_entity('order', 'orders');
SELECT journal.define_event('order', 'OrderPlaced',
  on_create => $$ total = (event.data->>'total')::numeric, status = 'placed' $$);
SELECT journal.define_event('order', 'OrderPaid', on_update => $$ status = 'paid' $$);

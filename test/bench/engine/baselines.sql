-- The hand-written contenders of engine.bench.mjs. Each has tables of its own, made like these.
CREATE SCHEMA shape;
CREATE TABLE shape.orders (
  id text PRIMARY KEY, total numeric(12,2) NOT NULL, items integer NOT NULL, status text NOT NULL,
  version integer NOT NULL DEFAULT 0
);
CREATE TABLE shape.events (
  seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  version bigint NOT NULL,
  recorded_at timestamptz NOT NULL DEFAULT clock_timestamp(),
  id uuid NOT NULL DEFAULT gen_random_uuid(),
  entity_id text NOT NULL, type text NOT NULL, data jsonb NOT NULL, meta jsonb,
  UNIQUE (entity_id, version)
);

SELECT format('CREATE TABLE %s_orders (LIKE shape.orders INCLUDING ALL)', name)
FROM unnest('{journal,plpgsql,protocol,statement,emmett}'::text[]) AS name \gexec
SELECT format('CREATE TABLE %s_events (LIKE shape.events INCLUDING ALL)', name)
FROM unnest('{plpgsql,protocol,statement,insert,batch}'::text[]) AS name \gexec

-- Lock, rule, insert, update.
CREATE FUNCTION add_item(order_id text, data jsonb, meta jsonb) RETURNS integer
LANGUAGE plpgsql AS $$
DECLARE
  old_status text;
  new_version integer;
BEGIN
  SELECT status, version + 1 INTO STRICT old_status, new_version
  FROM plpgsql_orders WHERE id = order_id FOR NO KEY UPDATE;
  IF old_status <> 'open' THEN
    RAISE EXCEPTION 'order % is not open', order_id;
  END IF;
  INSERT INTO plpgsql_events (entity_id, version, type, data, meta)
  VALUES (order_id, new_version, 'ItemAdded', data, meta);
  UPDATE plpgsql_orders
  SET total = total + (data->'price')::numeric, items = items + 1, version = new_version
  WHERE id = order_id;
  RETURN new_version;
END $$;

CREATE FUNCTION replay_order(order_id text) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
  event record;
  total numeric;
  items integer;
  status text;
BEGIN
  FOR event IN
    SELECT version, type, data FROM plpgsql_events WHERE entity_id = order_id ORDER BY version
  LOOP
    IF event.type = 'ItemAdded' THEN
      total := total + (event.data->'price')::numeric;
      items := items + 1;
    ELSIF event.type = 'OrderOpened' THEN
      total := 0;
      items := 0;
      status := 'open';
    END IF;
  END LOOP;
  RETURN jsonb_build_object('id', order_id, 'total', total, 'items', items, 'status', status,
                            'version', event.version);
END $$;

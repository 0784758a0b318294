-- A router for two shards, which stores nothing. Each shard has the same definitions.
-- Usage: psql -v shard0='host=… dbname=…' -v shard1='host=… dbname=…' -f router.sql
CREATE EXTENSION plproxy;
CREATE EXTENSION IF NOT EXISTS journal;  -- for the type journal.event

CREATE SERVER shards FOREIGN DATA WRAPPER plproxy OPTIONS (p0 :'shard0', p1 :'shard1');
CREATE USER MAPPING FOR CURRENT_USER SERVER shards;
CREATE SCHEMA sharded;

-- PL/Proxy takes the low bits. Not journal.partition_of: each shard would then fill only half of a
-- subscription's partitions. For uuid or integer keys, give every entity_id below that type, so
-- that two spellings of one id cannot reach two shards.
CREATE FUNCTION sharded.hash(entity_id anyelement) RETURNS integer LANGUAGE sql IMMUTABLE
AS $$ SELECT ('x' || left(md5(entity_id::text), 7))::bit(28)::integer $$;

CREATE FUNCTION sharded.append(
  kind text, entity_id text, type text, data jsonb DEFAULT '{}',
  expected_version bigint DEFAULT NULL, meta jsonb DEFAULT NULL, idempotency_key text DEFAULT NULL)
RETURNS bigint LANGUAGE plproxy AS $$
  CLUSTER 'shards'; RUN ON sharded.hash(entity_id); TARGET journal.append;
$$;

CREATE FUNCTION sharded.load(kind text, entity_id text, after_version bigint DEFAULT 0)
RETURNS SETOF journal.event LANGUAGE plproxy AS $$
  CLUSTER 'shards'; RUN ON sharded.hash(entity_id); TARGET journal.load;
$$;

-- A command runs whole on the shard of the entity named here, and may write only that shard's ids.
CREATE FUNCTION sharded.run(
  entity_id text, command text, input jsonb DEFAULT '{}', meta jsonb DEFAULT NULL,
  idempotency_key text DEFAULT NULL)
RETURNS jsonb LANGUAGE plproxy AS $$
  CLUSTER 'shards'; RUN ON sharded.hash(entity_id);
  SELECT journal.run(command, input, meta, idempotency_key);
$$;

-- Each shard numbers its own events, so a reader keeps one cursor for each.
CREATE FUNCTION sharded.events(shard integer, after_seq bigint, max_count integer DEFAULT 1000)
RETURNS SETOF journal.event LANGUAGE plproxy AS $$
  CLUSTER 'shards'; RUN ON shard;
  SELECT * FROM journal.events WHERE seq > after_seq ORDER BY seq LIMIT max_count;
$$;

CREATE FUNCTION sharded.verify_all(kind text)
RETURNS TABLE (entity_id text, problem text, expected jsonb, actual jsonb) LANGUAGE plproxy AS $$
  CLUSTER 'shards'; RUN ON ALL; TARGET journal.verify_all;
$$;

\echo Use "CREATE EXTENSION tickets" to load this file. \quit

-- Code belongs to the extension. Tables and definitions belong to the database, so that pg_dump
-- keeps them: tickets.install() makes those, after CREATE EXTENSION and after each update.

CREATE FUNCTION tickets.open(input jsonb) RETURNS jsonb LANGUAGE sql
RETURN journal.write('ticket', input->>'id',
  jsonb_build_array(jsonb_build_object('type', 'Opened', 'data', input - 'id')))->'row';

CREATE FUNCTION tickets.install() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $install$
BEGIN
  CREATE TABLE IF NOT EXISTS tickets.tickets (
    id text PRIMARY KEY, title text NOT NULL, is_open boolean NOT NULL, version integer);
  PERFORM journal.define_entity('ticket', 'tickets.tickets');
  PERFORM journal.define_event('ticket', 'Opened', replace => true,
    on_create => $$ title = event.data->>'title', is_open = true $$);
  PERFORM journal.define_event('ticket', 'Closed', replace => true, on_update => 'is_open = false');
  PERFORM journal.define_command('open ticket', 'tickets.open', replace => true);
END $install$;

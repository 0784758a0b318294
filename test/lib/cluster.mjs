// Throw-away PostgreSQL clusters. Each has a folder of its own, which holds its data, log and
// socket, under the folder that scripts/with-stage made and will remove.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { asServer, root, run } from './process.mjs';

const { JOURNAL_BINDIR, JOURNAL_CLUSTERS, JOURNAL_PRELOAD, SETTINGS = '' } = process.env;
const { NEWER_PG_CONFIG } = process.env;
const STOP_SIGNALS = { fast: 'SIGINT', immediate: 'SIGQUIT' };

/** A node-postgres client with shorthands. As ever there, bigint and numeric arrive as strings. */
class Session extends pg.Client {
  /** The server sends an error before it rolls back, so one more round trip waits for that. */
  query(sql, values) {
    return super.query(sql, values).catch(async (error) => {
      await super.query('').catch(() => {});
      throw error;
    });
  }

  /** The rows of a statement, or of the last of several. */
  async rows(sql, values) {
    return [await this.query(sql, values)].flat().at(-1).rows;
  }

  async row(sql, values) {
    return (await this.rows(sql, values))[0];
  }

  /** The first column of every row. */
  async column(sql, values) {
    return (await this.rows(sql, values)).map((row) => Object.values(row)[0]);
  }

  async value(sql, values) {
    return (await this.column(sql, values))[0];
  }
}

/** A new folder that the servers' user owns and that is removed at the end of the run. */
export function scratchFolder() {
  if (!JOURNAL_CLUSTERS) throw new Error('Run this through make or scripts/with-stage.');
  const folder = fs.mkdtempSync(`${JOURNAL_CLUSTERS}/`);
  if (asServer.uid) fs.chownSync(folder, asServer.uid, asServer.gid);
  return folder;
}

/**
 * Builds and stages the extension for another PostgreSQL, and gives a `bindir` for a cluster.
 * `released` stages 0.1.0 instead.
 */
export async function stageInstallation(pgConfig, { released, folder = scratchFolder() } = {}) {
  const args = released ? ['--released', folder] : [folder];
  const env = { PG_CONFIG: pgConfig };
  return (await run(`${root}/scripts/stage`, args, { env })).stdout.trim();
}

export async function freePort() {
  const server = net.createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Another process may take the port between its choice and the server's start. */
async function startOnFreePort(cluster, tries = 3) {
  cluster.port = await freePort();
  return cluster.start({ listen_addresses: '127.0.0.1' }).catch((error) => {
    if (tries === 1 || !/could not bind/.test(error.message)) throw error;
    return startOnFreePort(cluster, tries - 1);
  });
}

function initdb(bindir, data, options = []) {
  const defaults = ['-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--locale=C', '--no-sync'];
  return run(`${bindir}/initdb`, ['-D', data, ...defaults, ...options], asServer);
}

/** The result of one plain initdb, shared by the whole run because copying it is much faster. */
export async function templateData() {
  const template = `${JOURNAL_CLUSTERS}/template`;
  if (!fs.existsSync(template)) {
    const data = `${scratchFolder()}/data`;
    await initdb(JOURNAL_BINDIR, data);
    await fs.promises.rename(data, template).catch((lostRace) => {
      if (!fs.existsSync(template)) throw lostRace;
    });
  }
  return template;
}

export class Cluster {
  #postmaster;
  #sessions = new Set();

  constructor({ bindir = JOURNAL_BINDIR, settings = {}, port = 5432 } = {}) {
    this.host = scratchFolder();
    this.data = `${this.host}/data`;
    Object.assign(this, { bindir, settings, port });
  }

  /** The postmaster's process id. */
  get pid() {
    return this.#postmaster?.pid;
  }

  /** The variables that lead a libpq program here. */
  env({ user = 'postgres', database = 'postgres' } = {}) {
    return { PGHOST: this.host, PGPORT: String(this.port), PGUSER: user, PGDATABASE: database };
  }

  /** A configuration for node-postgres and the libraries built on it. */
  config(options) {
    return { host: this.host, port: this.port, user: 'postgres', database: 'postgres', ...options };
  }

  /** A libpq connection string. */
  conninfo({ user = 'postgres', database = 'postgres' } = {}) {
    return `host=${this.host} port=${this.port} user=${user} dbname=${database}`;
  }

  /** Everything the server has logged, across restarts. */
  log() {
    return fs.readFileSync(`${this.host}/log`, 'utf8');
  }

  /** A session, which `stop` closes. It collects the server's messages in `notices`. */
  async connect(options) {
    const session = new Session(this.config(options));
    session.notices = [];
    session.on('notice', (notice) => session.notices.push(notice));
    // Tests end backends on purpose. The session's next query reports it.
    session.on('error', () => {}).on('end', () => this.#sessions.delete(session));
    await session.connect();
    this.#sessions.add(session);
    return session;
  }

  connectMany(count, options) {
    return Promise.all(Array.from({ length: count }, () => this.connect(options)));
  }

  /** Runs SQL in a session of its own and gives the rows. */
  async sql(sql, values, options) {
    const session = await this.connect(options);
    return session.rows(sql, values).finally(() => session.end());
  }

  /** Creates a database, with the extension unless told otherwise, and connects to it. */
  async createDatabase(database, { extension = true } = {}) {
    await this.sql(`CREATE DATABASE ${pg.escapeIdentifier(database)}`);
    const session = await this.connect({ database });
    if (extension) await session.query('CREATE EXTENSION journal');
    return session;
  }

  /** Runs one of PostgreSQL's programs (pg_dump, pg_restore...) against this cluster, as `run`. */
  tool(name, args, { user, database, env, ...options } = {}) {
    const variables = { ...this.env({ user, database }), ...env };
    return run(path.resolve(this.bindir, name), args, { env: variables, ...options });
  }

  /** Runs a psql script, which stops at its first error, and gives its unaligned output. */
  async psql(script, { args = [], ...options } = {}) {
    const flags = ['-XqAt', '-v', 'ON_ERROR_STOP=1', '-f', '-', ...args];
    return (await this.tool('psql', flags, { input: script, ...options })).stdout.trim();
  }

  /** Runs a pgbench script with prepared statements, for `seconds` or `transactions` a client. */
  async pgbench(script, { clients = 1, seconds, transactions, args = [], ...options }) {
    const length = transactions ? ['-t', transactions] : ['-T', Math.ceil(seconds)];
    const flags = ['-n', '-M', 'prepared', '-f', '-', '-c', clients, ...length, ...args];
    const { stdout } = await this.tool('pgbench', flags.map(String), { input: script, ...options });
    const figure = (pattern) => Number(pattern.exec(stdout)[1]);
    return {
      tps: figure(/^tps = ([\d.]+)/m),
      transactions: figure(/actually processed: (\d+)/),
      latencyMs: figure(/latency average = ([\d.]+)/),
      stdout,
    };
  }

  /** Starts the server, with `settings` added for good, and waits until it takes connections. */
  async start(settings) {
    this.settings = { ...this.settings, ...settings };
    const all = {
      listen_addresses: '',
      fsync: 'off',
      ...Object.fromEntries(SETTINGS.split(/\s+/).flatMap((s) => (s ? [s.split('=')] : []))),
      ...this.settings,
      unix_socket_directories: this.host,
      port: this.port,
    };
    // In a file rather than on the command line, so that ALTER SYSTEM still overrides them.
    const lines = Object.entries(all).map(([name, value]) => `${name} = '${value}'\n`);
    fs.appendFileSync(`${this.data}/postgresql.conf`, lines.join(''));

    const log = fs.openSync(`${this.host}/log`, 'a');
    const env = { LD_PRELOAD: JOURNAL_PRELOAD, ...process.env };
    const options = { ...asServer, env, stdio: ['ignore', log, log] };
    const postmaster = spawn(`${this.bindir}/postgres`, ['-D', this.data], options);
    fs.closeSync(log);
    this.#postmaster = postmaster;
    postmaster.on('exit', () => (this.#postmaster = undefined)).unref();
    await this.ready();
    return this;
  }

  /** Waits until the server takes connections, as it does again a while after a backend's crash. */
  async ready() {
    for (const deadline = Date.now() + 120_000; ; await sleep(15)) {
      if (!this.#postmaster) throw new Error(`The server is not running:\n${this.log()}`);
      try {
        return void (await (await this.connect()).end());
      } catch (error) {
        if (Date.now() > deadline) throw error;
      }
    }
  }

  /** Stops the server: 'fast' is a clean shutdown, 'immediate' leaves crash recovery to do. */
  async stop(mode = 'fast') {
    const postmaster = this.#postmaster;
    if (!postmaster) return;
    postmaster.ref();
    postmaster.kill(STOP_SIGNALS[mode]);
    await once(postmaster, 'exit');
    await Promise.all([...this.#sessions].map((session) => session.end()));
  }

  async restart(mode, settings) {
    await this.stop(mode);
    return this.start(settings);
  }

  /** A running hot standby that streams from this cluster. */
  async standby(settings) {
    const standby = new Cluster({ bindir: this.bindir, settings: { ...this.settings } });
    const flags = ['-D', standby.data, '-R', '--checkpoint=fast', '--no-sync', '--no-manifest'];
    await this.tool('pg_basebackup', flags, asServer);
    return standby.start({ listen_addresses: '', ...settings });
  }

  /** Runs `body(standby)` on a new standby and destroys that. */
  async withStandby(body) {
    const standby = await this.standby();
    return body(standby).finally(() => standby.destroy());
  }

  /** Waits until this standby has replayed all that `primary` has committed so far. */
  async catchUp(primary) {
    const [{ lsn }] = await primary.sql('SELECT pg_current_wal_lsn() AS lsn');
    const replayed = 'SELECT WHERE pg_last_wal_replay_lsn() >= $1';
    for (const deadline = Date.now() + 60_000; !(await this.sql(replayed, [lsn])).length;) {
      if (Date.now() > deadline) throw new Error(`The standby did not reach ${lsn}.`);
      await sleep(15);
    }
  }

  async promote() {
    const [{ done }] = await this.sql('SELECT pg_promote() AS done');
    if (!done) throw new Error(`The standby was not promoted:\n${this.log()}`);
  }

  /** Stops this server, and gives a running one that pg_upgrade has made of it. */
  async pgUpgrade() {
    const bindir = NEWER_PG_CONFIG ? await stageInstallation(NEWER_PG_CONFIG) : JOURNAL_BINDIR;
    const [{ data_checksums }] = await this.sql('SHOW data_checksums');
    const newer = new Cluster({ bindir, settings: this.settings });
    await Promise.all([this.stop(), initdb(bindir, newer.data)]);
    const options = { ...asServer, cwd: newer.host, check: false };
    // It fails if they already agree.
    const checksums = data_checksums === 'on' ? '--enable' : '--disable';
    await newer.tool('pg_checksums', [checksums, '-N', newer.data], options);
    const folders = ['-b', this.bindir, '-B', bindir, '-d', this.data, '-D', newer.data];
    // pg_upgrade starts both servers itself, and they need the sanitizer's runtime like any other.
    options.env = { LD_PRELOAD: JOURNAL_PRELOAD };
    const { code, stdout } = await newer.tool('pg_upgrade', [...folders, '--no-sync'], options);
    if (code === 0) return newer.start();
    const log = /"(.*\.log)"/.exec(stdout)?.[1];
    throw new Error(log ? fs.readFileSync(log, 'utf8').slice(-2000) : stdout);
  }

  /**
   * Stops the server and removes its files. Throws if the log shows a failed assertion, because no
   * session notices one in a worker.
   */
  async destroy() {
    await this.stop('immediate');
    const log = this.log();
    fs.rmSync(this.host, { recursive: true, force: true });
    if (log.includes('TRAP:')) throw new Error(crashIn(log));
  }
}

/**
 * A running cluster, with the extension created in database "postgres" unless `extension` is false.
 * `settings` go into postgresql.conf (fsync is off unless set); `initdb` lists further options;
 * `tcp` also listens on a free loopback port; `bindir` comes from `stageInstallation`.
 */
export async function startCluster({ extension = true, tcp, initdb: options, ...rest } = {}) {
  const cluster = new Cluster(rest);
  if (options || rest.bindir) await initdb(cluster.bindir, cluster.data, options);
  else await run('cp', ['-a', await templateData(), cluster.data]);
  await (tcp ? startOnFreePort(cluster) : cluster.start());
  if (extension) await cluster.sql('CREATE EXTENSION journal');
  return cluster;
}

/** The server's log from its first crash on, or nothing. */
export function crashIn(log) {
  const start = log.search(/^.*(terminated by signal|TRAP:|PANIC:)/m);
  return start < 0 ? '' : `The server crashed:\n${log.slice(start, start + 3000)}`;
}

/** Runs `body(cluster)` on a new cluster and destroys that. After an error, shows the log. */
export async function withCluster(options, body) {
  const cluster = await startCluster(options);
  try {
    return await body(cluster);
  } catch (error) {
    const log = cluster.log();
    console.error(
      crashIn(log) || `The server's log ends:\n${log.split('\n').slice(-20).join('\n')}`,
    );
    throw error;
  } finally {
    await cluster.destroy();
  }
}

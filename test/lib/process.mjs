// Running programs, as the caller or as the user that servers run as, and measuring them.
import { execFileSync, spawn } from 'node:child_process';
import fs from 'node:fs';
import { fileURLToPath } from 'node:url';

/** The top of the source tree. */
export const root = fileURLToPath(new URL('../..', import.meta.url)).replace(/\/$/, '');

/** Options that make `run` or `spawn` act as the servers' user, who may not see the source tree. */
export const asServer = { cwd: '/' };
if (process.getuid() === 0) {
  const id = (flag) =>
    Number(execFileSync('id', [flag, process.env.JOURNAL_SERVER_USER ?? 'root']));
  Object.assign(asServer, { uid: id('-u'), gid: id('-g') });
}

/**
 * Runs a program to its end and gives `{code, stdout, stderr}`. A failure throws, unless `check` is
 * false. `input` is its standard input, `env` adds to the environment, the rest goes to `spawn`.
 */
export function run(program, args = [], { input = '', check = true, env, ...options } = {}) {
  return new Promise((resolve, reject) => {
    const child = spawn(program, args, { ...options, env: { ...process.env, ...env } });
    const result = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr']) {
      child[name]?.setEncoding('utf8').on('data', (text) => (result[name] += text));
    }
    // A program that ends without reading its input is judged by its exit code.
    child.stdin?.on('error', () => {}).end(input);
    child.on('error', reject).on('close', (code, signal) => {
      result.code = code ?? signal;
      if (result.code === 0 || !check) return resolve(result);
      const message = `${program} ended with ${result.code}\n${result.stderr || result.stdout}`;
      reject(Object.assign(new Error(message), result));
    });
  });
}

/** The memory that a process shares with no other. */
export const privateKilobytes = (pid) =>
  Number(/RssAnon:\s*(\d+)/.exec(fs.readFileSync(`/proc/${pid}/status`, 'utf8'))[1]);

/** The processor time that a process has used so far. */
export const processorMs = (pid) =>
  parseInt(fs.readFileSync(`/proc/${pid}/schedstat`, 'utf8')) / 1e6;

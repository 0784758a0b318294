// A webhook receiver on loopback. It checks signatures with the specification's own library.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { Webhook } from 'standardwebhooks';
import { scratchFolder } from './cluster.mjs';
import { run } from './process.mjs';

/** Ways to answer a request. */
export const answers = {
  status: (code, headers) => (response) => response.writeHead(code, headers).end('a private reply'),
  endless: (code) => (response) => {
    const pour = () => {
      while (!response.destroyed && response.write(Buffer.alloc(16384, 'x')));
    };
    response.writeHead(code).on('drain', pour);
    pour();
  },
  nothing: () => {},
  hangUp: (response) => response.destroy(),
};

/** A self-signed certificate for one IP address: `{key, cert, file}`. */
export async function selfSigned(address = '127.0.0.1') {
  const folder = scratchFolder();
  const [key, file] = [`${folder}/key.pem`, `${folder}/cert.pem`];
  const flags = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test';
  const rest = ['-addext', `subjectAltName=IP:${address}`, '-keyout', key, '-out', file];
  await run('openssl', [...flags.split(' '), ...rest]);
  fs.chmodSync(file, 0o644);
  return { key: fs.readFileSync(key), cert: fs.readFileSync(file), file };
}

function isSigned(webhook, body, headers) {
  try {
    webhook.verify(body, headers);
    return true;
  } catch {
    return false;
  }
}

/**
 * Runs `body({url, secret, requests})`. A request is `{path, headers, body, event, signed, attempt,
 * at}`, where `attempt` counts the requests with its webhook-id. `answer(request)` picks one of
 * `answers`; without one the status is 200. `tls` comes from `selfSigned`.
 */
export async function withReceiver({ answer = () => {}, tls }, body) {
  const secret = `whsec_${randomBytes(32).toString('base64')}`;
  const webhook = new Webhook(secret);
  const requests = [];
  const attempts = new Map();

  const server = (tls ? https : http).createServer(tls ?? {}, (incoming, response) => {
    const chunks = [];
    incoming.on('data', (chunk) => chunks.push(chunk));
    incoming.on('end', async () => {
      const { url: path, headers } = incoming;
      const text = Buffer.concat(chunks).toString();
      const attempt = (attempts.get(headers['webhook-id']) ?? 0) + 1;
      attempts.set(headers['webhook-id'], attempt);
      const signed = isSigned(webhook, text, headers);
      const event = JSON.parse(text);
      const request = { path, headers, body: text, event, signed, attempt, at: Date.now() };
      requests.push(request);
      ((await answer(request)) ?? answers.status(200))(response);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `${tls ? 'https' : 'http'}://127.0.0.1:${server.address().port}`;
  try {
    return await body({ url, secret, requests });
  } finally {
    server.close().closeAllConnections();
  }
}

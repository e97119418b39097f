import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { scratchFolder } from './files.ts';

/** A loopback proxy in front of a real API server, for the faults that a server cannot be told to have. */
export async function proxyTo(server, delayOf = () => 0) {
  const requests = [];
  const faults = [];
  const watches = new Set();
  const proxy = http.createServer((request, response) => {
    const url = new URL(request.url, server.url);
    const seen = { method: request.method, url, isWatch: url.searchParams.has('watch'), at: performance.now() };
    requests.push(seen);
    const fault = faults.findIndex(({ matches }) => matches(seen));
    if (fault >= 0) {
      const [{ status, body, headers }] = faults[fault].lasting ? [faults[fault]] : faults.splice(fault, 1);
      response.writeHead(status, { 'content-type': 'application/json', ...headers });
      return response.end(
        typeof body === 'string' ? body : `${JSON.stringify(body ?? { message: 'A fault was injected.' })}\n`,
      );
    }
    const headers = { ...request.headers, host: url.host, authorization: `Bearer ${server.token}` };
    const upstream = https.request(url, { method: request.method, headers, ca: server.ca }, (answer) => {
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.pipe(response);
      if (seen.isWatch) watches.add(answer);
    });
    upstream.on('error', () => response.destroy());
    response.on('close', () => upstream.destroy());
    setTimeout(() => request.pipe(upstream), delayOf(seen));
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');

  const address = `http://127.0.0.1:${proxy.address().port}`;
  const kubeconfig = `${scratchFolder()}/kubeconfig`;
  const config = {
    'current-context': server.name,
    contexts: [{ name: server.name, context: { cluster: 'proxy', user: 'anyone' } }],
    clusters: [{ name: 'proxy', cluster: { server: address, 'insecure-skip-tls-verify': true } }],
    users: [{ name: 'anyone', user: {} }],
  };
  fs.writeFileSync(kubeconfig, JSON.stringify(config));
  return {
    kubeconfig,
    requests,
    lists: (plural) =>
      requests.filter(
        ({ method, url, isWatch }) => method === 'GET' && !isWatch && url.pathname.endsWith(`/${plural}`),
      ),
    /** Answers the next request that matches, in the server's place. */
    failOnce: (matches, status, { body, headers } = {}) => faults.push({ matches, status, body, headers }),
    /** Answers every request that matches, for as long as it does. */
    fail: (matches, status, { body, headers } = {}) => faults.push({ matches, status, body, headers, lasting: true }),
    faultsLeft: () => faults.length,
    /** Open watches stay connected, and nothing more comes through them, not even their end. */
    silenceWatches() {
      for (const answer of watches) answer.unpipe();
      watches.clear();
    },
    close() {
      proxy.close();
      proxy.closeAllConnections();
    },
  };
}

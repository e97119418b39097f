import { spawn } from 'node:child_process';
import { once } from 'node:events';
import http from 'node:http';
import path from 'node:path';
import { buffer } from 'node:stream/consumers';

/**
 * Serves a bare repository over smart HTTP on loopback, by the real `git http-backend`. `intercept(request, response)`
 * may answer a request itself by returning true, and `cut(body)` may shorten an answer.
 */
export async function serveGit(bareDir, { token, intercept, cut } = {}) {
  const requests = [];
  const server = http.createServer(async (request, response) => {
    const { pathname, search } = new URL(request.url, 'http://localhost');
    const entry = { method: request.method, path: pathname, bytes: 0 };
    requests.push(entry);
    if (await intercept?.(request, response)) return;
    if (token && !credentialsOf(request).includes(token)) {
      response.writeHead(401, { 'www-authenticate': 'Basic realm="git"' }).end();
      return;
    }
    const backend = spawn('git', ['http-backend'], {
      stdio: ['pipe', 'pipe', 'ignore'],
      env: {
        PATH: process.env.PATH,
        GIT_PROJECT_ROOT: path.dirname(bareDir),
        GIT_HTTP_EXPORT_ALL: '1',
        GIT_PROTOCOL: request.headers['git-protocol'] ?? '',
        REMOTE_USER: 'test',
        REQUEST_METHOD: request.method,
        PATH_INFO: decodeURIComponent(pathname),
        QUERY_STRING: search.slice(1),
        CONTENT_TYPE: request.headers['content-type'] ?? '',
        HTTP_CONTENT_ENCODING: request.headers['content-encoding'] ?? '',
      },
    });
    request.pipe(backend.stdin).on('error', () => {});
    response.on('close', () => backend.stdin.destroy());
    const output = await buffer(backend.stdout);
    const split = output.indexOf('\r\n\r\n');
    const lines = output.toString('latin1', 0, split).split('\r\n');
    const { Status = '200', ...headers } = Object.fromEntries(lines.filter(Boolean).map((line) => line.split(': ')));
    const body = output.subarray(split + 4);
    entry.bytes = body.length;
    response.writeHead(Number.parseInt(Status, 10), headers).end(cut?.(body, request) ?? body);
  });

  let port = 0;
  const up = async () => {
    if (!server.listening) await once(server.listen(port, '127.0.0.1'), 'listening');
    port = server.address().port;
  };
  const down = async () => {
    const closed = new Promise((resolve) => server.close(resolve));
    server.closeAllConnections();
    await closed;
  };
  await up();
  return { url: `http://127.0.0.1:${port}/${path.basename(bareDir)}`, requests, up, down, close: down };
}

function credentialsOf(request) {
  const pair = Buffer.from(request.headers.authorization?.replace(/^Basic /, '') ?? '', 'base64').toString();
  return [pair.slice(0, pair.indexOf(':')), pair.slice(pair.indexOf(':') + 1)];
}

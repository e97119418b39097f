import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import https from 'node:https';
import net from 'node:net';
import path from 'node:path';
import { pipeline } from 'node:stream';
import tls from 'node:tls';
import { onTestFinished } from 'vitest';
import { scratchFolder } from './files.ts';

/** A certificate that signs itself, for 127.0.0.1 and git.test. `authority` is its file. */
export function selfSigned(commonName = 'git') {
  const dir = scratchFolder();
  const names = 'subjectAltName=IP:127.0.0.1,DNS:git.test';
  const request = `req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=${commonName} -addext ${names}`;
  execFileSync('openssl', request.split(' '), { cwd: dir, stdio: 'ignore' });
  const [key, cert] = ['key', 'cert'].map((name) => fs.readFileSync(path.join(dir, name)));
  return { key, cert, authority: path.join(dir, 'cert') };
}

async function listening(server, authority, pathname = '') {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return { url: `https://127.0.0.1:${server.address().port}${pathname}`, authority };
}

export function serveTls(handler, { authority, ...pair } = selfSigned()) {
  return listening(https.createServer(pair, handler), authority);
}

/** Puts TLS in front of a loopback URL. */
export function overTls(plain, { authority, ...pair } = selfSigned()) {
  const { port, pathname } = new URL(plain);
  const server = tls.createServer(pair, (socket) => pipeline(socket, net.connect(port, '127.0.0.1'), socket, () => {}));
  return listening(server, authority, pathname);
}

import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import { pipeline } from 'node:stream';
import { create } from 'tar';
import { configMap } from '../source/support.ts';
import { scratchFolder } from '../support/files.ts';

export const chartFile = (name, version, rest = '') => `apiVersion: v2\nname: ${name}\nversion: ${version}\n${rest}`;

/** A chart with one ConfigMap, which has the chart's version and its values. */
export const chartFiles = (name, version, more = {}) => ({
  'Chart.yaml': chartFile(name, version),
  'values.yaml': 'a: chart\nb: chart\n',
  'templates/main.yaml': configMap(
    '{{ .Release.Name }}-{{ .Chart.Name }}',
    'data: {version: "{{ .Chart.Version }}", a: "{{ .Values.a }}", b: "{{ .Values.b }}"}\n',
  ),
  ...more,
});

export const under = (folder, files) =>
  Object.fromEntries(Object.entries(files).map(([name, content]) => [`${folder}/${name}`, content]));

export function packaged(name, files) {
  const cwd = scratchFolder(under(name, files));
  const file = `${cwd}/chart.tgz`;
  create({ cwd, file, gzip: true, sync: true, portable: true }, Object.keys(under(name, files)));
  return fs.readFileSync(file);
}

/** A second address for a loopback server, which counts what it is sent and can be taken down. */
export async function frontOf(url) {
  const front = { state: 'up', connections: 0, heard: '', host: '', close: () => {} };
  const sockets = new Set<net.Socket>();
  const server = net.createServer((socket) => {
    front.connections++;
    sockets.add(socket.on('error', () => {}));
    if (front.state === 'down') return socket.destroy();
    if (front.state === 'hanging') return;
    socket.on('data', (chunk) => {
      front.heard += chunk;
    });
    pipeline(socket, net.connect(Number(new URL(url).port), '127.0.0.1'), socket, () => {});
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  front.host = `127.0.0.1:${server.address().port}`;
  front.close = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  return front;
}

import { once } from 'node:events';
import http from 'node:http';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { scratchFolder } from '../support/files.ts';

export const SECRET = `whsec_${Buffer.from('a signing secret for the tests').toString('base64')}`;
export const TOKEN = 'T0KEN-in-the-address';

/** A stand-in for Slack, Teams and a webhook, on loopback. `answer` gives a status and headers, or nothing to hang. */
export async function standInReceivers(entries, answer = () => [200]) {
  const requests = [];
  const server = http.createServer(async (request, response) => {
    const body = await text(request);
    const received = { name: request.url.split('/')[1], headers: request.headers, body, json: JSON.parse(body) };
    const given = answer(received);
    requests.push({ ...received, status: given?.[0] });
    if (given) response.writeHead(...given).end('ok');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  const address = (name) => `http://127.0.0.1:${server.address().port}/${name}/${TOKEN}\n`;
  const list = Object.entries(entries).map(([name, entry]) => ({
    name,
    urlFile: name,
    ...(entry.type === 'webhook' && { secretFile: 'secret' }),
    ...entry,
  }));
  const folder = scratchFolder({
    'notify.yaml': JSON.stringify(list),
    secret: SECRET,
    ...Object.fromEntries(list.map(({ name }) => [name, address(name)])),
  });
  return {
    file: path.join(folder, 'notify.yaml'),
    requests,
    /** What one has accepted. */
    got: (name) => requests.filter((one) => one.name === name && one.status < 300).map(({ json }) => json),
  };
}

import { once } from 'node:events';
import fs from 'node:fs';
import https from 'node:https';
import path from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Client } from '../../src/kube/client.ts';
import { KubeconfigFile } from '../../src/kube/credentials.ts';
import { scratchFolder } from '../support/files.ts';
import { selfSigned } from '../support/tls.ts';

test('a client certificate or an authority that is replaced takes effect on the same client', async () => {
  const [own, old, renewed] = ['server', 'old', 'renewed'].map((name) => selfSigned(name));
  const server = https.createServer(
    { ...own, ca: [old.cert, renewed.cert], requestCert: true },
    ({ socket }, response) => {
      const { CN } = socket.getPeerCertificate().subject;
      // A refusal makes the client read its credentials again at once.
      response.writeHead(refused.includes(CN) ? 401 : 200).end(CN);
    },
  );
  const refused = [];
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const file = path.join(scratchFolder(), 'kubeconfig');
  const use = ({ cert, key }, { authority }) => {
    const user = { 'client-certificate-data': cert.toString('base64'), 'client-key-data': key.toString('base64') };
    const cluster = {
      server: `https://127.0.0.1:${server.address().port}`,
      'certificate-authority': authority,
    };
    const config = {
      'current-context': 'ash',
      contexts: [{ name: 'ash', context: { cluster: 'ash', user: 'me' } }],
      clusters: [{ name: 'ash', cluster }],
      users: [{ name: 'me', user }],
    };
    fs.writeFileSync(file, JSON.stringify(config));
  };
  const client = new Client(new KubeconfigFile(file).credentials());
  onTestFinished(() => [client.close(), server.close()]);
  const whoAmI = () => client.send({ method: 'GET', path: '/' });

  use(old, own);
  expect(await whoAmI()).toBe('old');
  use(renewed, own);
  refused.push('old');
  expect(await whoAmI()).toBe('renewed');
  use(renewed, old);
  refused.push('renewed');
  await expect(whoAmI()).rejects.toThrow(/self.signed certificate/);
});

import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import https from 'node:https';
import path from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Client } from '../../src/kube/client.ts';
import { KubeconfigFile } from '../../src/kube/credentials.ts';
import { scratchFolder } from '../support/files.ts';

function certificateIn(dir, name) {
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=${name} -addext subjectAltName=IP:127.0.0.1 -keyout ${name}.key -out ${name}.crt`;
  execFileSync('openssl', request.split(' '), { cwd: dir, stdio: 'ignore' });
  const read = (ending) => fs.readFileSync(path.join(dir, `${name}.${ending}`));
  return { cert: read('crt'), key: read('key') };
}

test('a client certificate or an authority that is replaced takes effect on the same client', async () => {
  const dir = scratchFolder();
  const [own, old, renewed] = ['server', 'old', 'renewed'].map((name) => certificateIn(dir, name));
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
  const file = path.join(dir, 'kubeconfig');
  const use = (user, authority) => {
    const cluster = {
      server: `https://127.0.0.1:${server.address().port}`,
      'certificate-authority': `${authority}.crt`,
    };
    const config = {
      'current-context': 'ash',
      contexts: [{ name: 'ash', context: { cluster: 'ash', user } }],
      clusters: [{ name: 'ash', cluster }],
      users: [{ name: user, user: { 'client-certificate': `${user}.crt`, 'client-key': `${user}.key` } }],
    };
    fs.writeFileSync(file, JSON.stringify(config));
  };
  const client = new Client(new KubeconfigFile(file).credentials());
  onTestFinished(() => [client.close(), server.close()]);
  const whoAmI = () => client.send({ method: 'GET', path: '/' });

  use('old', 'server');
  expect(await whoAmI()).toBe('old');
  use('renewed', 'server');
  refused.push('old');
  expect(await whoAmI()).toBe('renewed');
  use('renewed', 'old');
  refused.push('renewed');
  await expect(whoAmI()).rejects.toThrow(/self.signed certificate/);
});

import { execFile } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { OwnedProcess } from '../../src/sandbox/owned.ts';
import { reservePort } from '../../src/sandbox/ports.ts';
import { scratchFolder } from './files.ts';
import { cached, environment } from './programs.ts';

export const PROXY_PASSWORD = 'gate-7c41e0';

/** conda-forge has no tinyproxy, so it comes from the system's package archive. */
export const HAS_TINYPROXY = process.platform === 'linux' && fs.existsSync('/usr/bin/apt-get');

/** Unpacks the package into the cache. It installs nothing, and needs no root. */
export async function fetchTinyproxy() {
  const folder = await cached('tinyproxy', async (cwd) => {
    console.error('Fetching tinyproxy with apt-get.');
    fs.mkdirSync(path.join(cwd, 'lists/partial'), { recursive: true });
    const run = (program, ...args) => promisify(execFile)(program, args, { cwd });
    const own = ['-o', `Dir::State::Lists=${cwd}/lists`, '-o', `Dir::Cache=${cwd}/lists`];
    await run('apt-get', ...own, 'update');
    await run('apt-get', ...own, 'download', 'tinyproxy-bin');
    await run(
      'dpkg-deb',
      '--extract',
      fs.readdirSync(cwd).find((name) => name.endsWith('.deb')),
      '.',
    );
    fs.rmSync(path.join(cwd, 'lists'), { recursive: true });
  });
  return path.join(folder, 'usr/bin/tinyproxy');
}

/** A loopback URL by the name git.test, which only the proxy knows, and which is the only one that it lets through. */
export const behindProxy = (url) => url.replace('127.0.0.1', 'git.test');

/** A real proxy on loopback, which wants the user berth's password. */
export async function startTinyproxy() {
  const [program, shell] = [await fetchTinyproxy(), await environment('shell')];
  const claim = await reservePort();
  const dir = scratchFolder({ hosts: '127.0.0.1 git.test\n', allowed: '^git\\.test$\n' });
  const file = (name) => path.join(dir, name);
  const settings = [
    'Listen 127.0.0.1',
    `Port ${claim.port}`,
    `BasicAuth berth ${PROXY_PASSWORD}`,
    `Filter "${file('allowed')}"`,
    'FilterDefaultDeny Yes',
    'LogLevel Info',
  ];
  fs.writeFileSync(file('conf'), `${settings.join('\n')}\n`);
  const env = { LD_PRELOAD: path.join(shell, 'lib/libnss_wrapper.so'), NSS_WRAPPER_HOSTS: file('hosts') };
  const proxy = new OwnedProcess(program, ['-d', '-c', file('conf')], file('tinyproxy.log'), env);
  const log = () => fs.readFileSync(proxy.log, 'utf8');
  await proxy.until('tinyproxy', () => log().includes('Accepting connections'), 60_000);
  return {
    origin: `http://127.0.0.1:${claim.port}`,
    urlWith: (password = PROXY_PASSWORD) => `http://berth:${password}@127.0.0.1:${claim.port}`,
    /** Such as `CONNECT git.test:443`. */
    requests: () => [...log().matchAll(/Request \(file descriptor \d+\): (\S+ \S+)/g)].map(([, line]) => line),
    stop: () => proxy.stop().finally(claim.release),
  };
}

import path from 'node:path';
import { OwnedProcess } from '../../src/sandbox/owned.ts';
import { reservePort } from '../../src/sandbox/ports.ts';
import { scratchFolder } from './files.ts';
import { environment } from './programs.ts';

export const PROMETHEUS_PASSWORD = 'only/for:this@test';
/** The same, as bcrypt at its lowest cost. */
const HASH = '$2b$04$TChW/NSdgtWJXbAKy1hmhOqJoKpUgvAuPfnKmXrj3XNhvSicBuNvi';

/** A real Prometheus on loopback that scrapes only `targets`. It is under a path, and wants the user berth's password. */
export async function startPrometheus(targets = []) {
  const program = path.join(await environment('prometheus'), 'bin', 'prometheus');
  const scraping = { job_name: 'test', scrape_interval: '200ms', static_configs: [{ targets }] };
  const dir = scratchFolder({
    'main.yaml': { scrape_configs: [scraping] },
    'web.yaml': `basic_auth_users: {berth: "${HASH}"}`,
  });
  const claim = await reservePort();
  const host = `127.0.0.1:${claim.port}`;
  const flags = {
    'config.file': path.join(dir, 'main.yaml'),
    'web.config.file': path.join(dir, 'web.yaml'),
    'storage.tsdb.path': path.join(dir, 'data'),
    'web.listen-address': host,
    'web.external-url': `http://${host}/metrics-of/fleet`,
  };
  const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
  const server = new OwnedProcess(program, args, path.join(dir, 'prometheus.log'));
  const stop = () => server.stop().then(claim.release);
  const headers = { authorization: `Basic ${btoa(`berth:${PROMETHEUS_PASSWORD}`)}` };
  const call = (route, body) =>
    fetch(`${flags['web.external-url']}${route}`, { method: body && 'POST', headers, body });
  try {
    await server.until('Prometheus', async () => (await call('/-/ready')).ok, 60_000);
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    url: flags['web.external-url'].replace('//', `//berth:${encodeURIComponent(PROMETHEUS_PASSWORD)}@`),
    /** The whole reply to an instant query. */
    query: async (query) => (await call('/api/v1/query', new URLSearchParams({ query }))).json(),
    stop,
  };
}

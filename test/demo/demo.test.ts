import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { findTool, pathWithTools } from '../../src/sandbox/tools.ts';
import { until } from '../../src/sandbox/until.ts';
import { spawnBerth } from '../support/cli.ts';
import { scratchFolder } from '../support/files.ts';

const LIMIT_MS = 300_000;

function startDemo(args, env) {
  const TMPDIR = scratchFolder();
  const child = spawnBerth(['demo', ...args], { env: { ...env, TMPDIR } });
  onTestFinished(() => void child.kill('SIGKILL'));
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding('utf8').on('data', (text) => (output += text));
  const ended = once(child, 'close');
  return {
    child,
    ended,
    leftovers: () => fs.readdirSync(TMPDIR).filter((name) => name.startsWith('berth-')),
    /** Gives the output so far, with each gap between columns as ` | `. */
    async prints(text) {
      await Promise.race([ended, until(text, () => output.includes(text) || child.exitCode !== null, LIMIT_MS)]);
      expect(output).toContain(text);
      return output.replace(/(?<=\S) {2,}/g, ' | ');
    },
  };
}

/** A machine with Git and a shell, whose only source of programs has none to give. */
async function bareMachine() {
  const PATH = scratchFolder();
  for (const name of ['git', 'rm', 'sleep']) {
    const program = execFileSync('sh', ['-c', 'command -v "$0"', name], { encoding: 'utf8' }).trim();
    fs.symlinkSync(program, path.join(PATH, name));
  }
  const index = http.createServer((_request, response) => response.writeHead(404).end());
  await once(index.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void index.close());
  const BERTH_ENVTEST_INDEX = `http://127.0.0.1:${index.address().port}/`;
  return { PATH, BERTH_ENVTEST_INDEX, KUBEBUILDER_ASSETS: '', XDG_CACHE_HOME: scratchFolder() };
}

test('on real API servers it walks through each step, stays, and cleans up', { timeout: LIMIT_MS }, async () => {
  const PATH = await pathWithTools(['etcd', 'kube-apiserver', 'helm', 'kustomize', 'sops']);
  // The user's own settings must not reach the demo's daemon.
  const demo = startDemo(['--stay'], { PATH, BERTH_DRY_RUN: 'true' });
  const output = await demo.prints('Ctrl-C stops');
  const [introduction, first, push, join, bad, good, remedy, drain, report] = output.split(/^\d\. /m);
  expect(introduction).toContain('a stand-in marks workloads ready');
  expect(first).toContain('storefront | 4 | 2 | 2');
  expect(first).toMatch(/checkout was built from a kustomize overlay.*search was built from a Helm chart/s);
  expect(first).toContain('checkout (staging) | 1 | 1\n');
  expect(first).toContain('sops decrypted it for');
  expect(push).toContain('storefront | 4 → 6 | 2 → 3 | 2 → 3');
  expect(join).toMatch(/storefront \| 6 → 5 \| .* \| 0 → [23]\n/);
  expect(bad).toContain('Stage canary | 2.14.0 | 2.14.0 | 2.15.0 (new) | 2.14.0\n');
  expect(bad).toContain('Rolled back | 2.14.0 | 2.14.0 | 2.14.0 | 2.14.0\n');
  expect(bad).toMatch(/shop\/storefront \| Rolled back .*ProgressDeadlineExceeded/);
  const stages = good.match(/^Stage .*/gm).map((row) => [row.split(' ')[1], row.split('2.15.1').length - 1]);
  expect(Object.fromEntries(stages)).toEqual({ canary: 1, europe: 3, rest: 4 });
  expect(remedy).toContain('broken DNS, the ingress points at aws-dublin, gcp-frankfurt, gcp-oregon.');
  expect(remedy).toContain('recovers, the ingress points at aws-dublin, gcp-frankfurt, azure-virginia, gcp-oregon.');
  expect(drain).toMatch(/10 from gcp-frankfurt.*Approved \w{8} in commit/s);
  const [growing, shrinking] = drain.split('The new pods turn ready');
  expect(growing).toMatch(/storefront \| 5 → 6 \| [23] \| /);
  expect(shrinking).toMatch(/storefront \| 6 \| [23] → 0 \| 3 \| 3/);
  expect(report).toContain('Everything is delivered and healthy');

  const [, kubeconfig] = output.match(/export KUBECONFIG=(\S+)/);
  const flags = ['--kubeconfig', kubeconfig, '--cache-dir', scratchFolder(), '--context', 'aws-dublin', '-n', 'shop'];
  const query = ['get', 'deployments', '-o', 'jsonpath={.items[*].spec.template.spec.containers[*].image}'];
  const images = execFileSync(await findTool('kubectl'), [...flags, ...query], { encoding: 'utf8' });
  expect(images).toContain('shop/search:8.1.0');
  expect(images).toContain('shop/checkout:1.9.2');
  const token = ['get', 'secret', 'payments', '-o', 'jsonpath={.data.PAYMENTS_TOKEN}'];
  expect(atob(execFileSync(await findTool('kubectl'), [...flags, ...token], { encoding: 'utf8' }))).toBe(
    'made-up-live-token',
  );
  expect(output).not.toContain('made-up-live-token');
  const [, page] = output.match(/Fleet page \| (\S+)/);
  expect(await (await fetch(page)).text()).toContain('gcp-oregon');

  demo.child.kill('SIGINT');
  expect(await demo.ended).toEqual([0, null]);
  expect(demo.leftovers()).toEqual([]);
  await expect(fetch(page)).rejects.toThrow();
});

test('with no servers to be had it says how to get them, and delivers to a branch', async () => {
  const demo = startDemo([], await bareMachine());
  const output = await demo.prints('Add --stay');
  expect(await demo.ended).toEqual([0, null]);
  expect(output).toMatch(/kube-apiserver was not found.*KUBEBUILDER_ASSETS.*micromamba/s);
  expect(output).toContain('The search app is left out');
  expect(output).toContain('storefront | 4 → 6 | 2 → 3 | 2 → 3');
  expect(output).toMatch(/storefront \| 5 → 6 \| [23] → 0 \| /);
  expect(output).toContain('delivered through Git');
  expect(demo.leftovers()).toEqual([]);
});

test('without sops it leaves the Secret out, and Ctrl-C in the middle leaves nothing behind', async () => {
  const machine = await bareMachine();
  fs.symlinkSync(await findTool('kustomize'), path.join(machine.PATH, 'kustomize'));
  const demo = startDemo([], machine);
  expect(await demo.prints('2. A push')).toMatch(/The payments Secret is left out.*checkout \(staging\) \| 1 \| 1/s);
  expect(demo.leftovers()).toHaveLength(1);
  demo.child.kill('SIGINT');
  expect(await demo.ended).toEqual([null, 'SIGINT']);
  await until('the folder to go', () => demo.leftovers().length === 0);
});

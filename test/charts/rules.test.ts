import fs from 'node:fs';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { Header } from 'tar';
import { expect, test } from 'vitest';
import { capabilitiesOf } from '../../src/api/capabilities.ts';
import { chartSchema } from '../../src/api/chart.ts';
import { ChartUnavailable, digestOf, unpack } from '../../src/source/charts/archive.ts';
import { ChartCache } from '../../src/source/charts/cache.ts';
import { formatLock, parseLock } from '../../src/source/charts/lock.ts';
import { settingsIn } from '../../src/source/config.ts';
import { Files } from '../../src/source/files.ts';
import { Reader } from '../../src/source/reader.ts';
import { cluster, objectsIn } from '../e2e/objects.ts';
import { repositoryOf, rig } from '../reconcile/rig.ts';
import { errorsOf, read, runs, SAVED_AS, treeOf } from '../source/support.ts';
import { projectPath } from '../support/cli.ts';
import { scratchFolder } from '../support/files.ts';
import { chartFiles, packaged } from './support.ts';

// Nothing here gets as far as a request.
const REPO = 'https://charts.invalid/stable';
const pin = (version, more = {}) => ({
  repo: REPO,
  chart: 'web',
  version,
  digest: digestOf(Buffer.from(version)),
  ...more,
});
const entry = (fields, lock) => ({
  'berth.yaml': `charts:\n  - ${JSON.stringify({ repo: REPO, chart: 'web', ...fields })}`,
  ...(lock !== undefined && { 'berth.lock': lock }),
});
const helmCharts = (fields, rest = '') => ({
  'kustomization.yaml': `helmCharts:\n  - ${JSON.stringify({ name: 'web', repo: REPO, version: '1.0.0', ...fields })}\n${rest}`,
});
const LOCK = formatLock([pin('1.0.0', { ranges: ['1.x'] })]);

test.each([
  [entry({ version: '1.x' }), /^berth.yaml:2 charts\[0\].version is "1.x", .*Run berth lock/],
  [entry({}), /version is not given, .*Run berth lock/],
  [entry({ version: '2.x' }, LOCK), /is "2.x", but berth.lock pins web at 1.0.0. Run berth lock/],
  [entry({ version: '1.0.1' }, LOCK), /is "1.0.1", but berth.lock pins web at 1.0.0/],
  [entry({ version: '1.x' }, LOCK.replace('1.0.0', '2.0.0')), /pins web at 2.0.0/],
  [entry({ version: '1.x' }, LOCK.replace('sha256', 'md5')), /^berth.lock:\d charts\[0\].digest is not well formed/],
  [entry({ version: '1.0.0' }, `<<<<<<< HEAD\n${LOCK}=======\n`), /^berth.lock:\d .*berth lock --update/],
  [entry({ version: '1.0.0' }, ''), /^berth.lock:1 is empty/],
  [entry({ version: '1.0.0' }, 'format: 2'), /has format 2. Use a newer Berth/],
  [entry({ version: 'latest' }), /version cannot be "latest"/],
  [entry({ repo: 'https://me:hunter2@charts.invalid' }), /^(?!.*hunter2).*repo holds a user name or a password/],
  [entry({ repo: 'https://charts.invalid?token=hunter2' }), /^(?!.*hunter2).*cannot have a query/],
  [entry({ repo: 'http://charts.invalid', version: '1.0.0' }), /is plain HTTP, .*Run berth lock/],
  [entry({ repo: 'file:///charts' }), /has to start with https/],
  [entry({ repo: '@stable' }), /Write the repository's URL/],
  [entry({ chart: '../other/web' }), /chart cannot be/],
  [entry({ path: 'web' }), /Keep one/],
  [entry({ chart: undefined }), /needs a path, or repo and chart/],
  [helmCharts({ releaseName: '--post-renderer=x' }), /^kustomization.yaml:2 helmCharts\[0\].releaseName cannot be/],
  [helmCharts({ NAMETEMPLATE: '{{ env "HOME" }}' }), /nameTemplate cannot be/],
  [helmCharts({ valuesFile: '../values.yaml' }), /valuesFile "..\/values.yaml" is outside the repository/],
  [helmCharts({ additionalValuesFiles: [`${REPO}/v.yaml`] }), /additionalValuesFiles\[0\] .* is remote/],
  [helmCharts({ repo: undefined }, 'helmGlobals: {chartHome: ../charts}'), /has no repo, and .* is outside/],
  [helmCharts({ valueFile: 'v.yaml' }), /Did you mean valuesFile/],
  [{ 'kustomization.yaml': 'helmChartInflationGenerator: [{helmBin: sh}]' }, /is not supported. Write helmCharts/],
])('mistake %# is one clear and lasting error', async (files, expected) => {
  const repository = await read(files);
  expect([errorsOf(repository), repository.transient]).toEqual([[expect.stringMatching(expected)], false]);
});

test.each(Object.entries(SAVED_AS))('a lock saved with %s has the same pins', async (_, save) => {
  const { lock } = await new Reader().surveyCharts(treeOf(entry({ version: '1.x' }, save(LOCK))));
  expect(lock).toEqual({ pins: [pin('1.0.0', { ranges: ['1.x'] })], problems: [] });
});

test('a damaged lock gives pins or a problem, and a damaged archive files or a reason', async () => {
  const archive = tarOf({ 'web/Chart.yaml': 'name: web', 'web/templates/a.yaml': 'a' });
  await fc.assert(
    fc.asyncProperty(fc.nat(), fc.string({ maxLength: 4 }), async (at, noise) => {
      const { pins, problems } = parseLock(
        LOCK.slice(0, at % LOCK.length) + noise + LOCK.slice((at % LOCK.length) + 1),
      );
      expect(pins.length + problems.length).toBe(1);
      const damaged = Buffer.from(archive).fill(noise || 0, at % 1536, (at % 1536) + 4);
      const result = await unpack(gzipSync(damaged)).catch((error) => error);
      expect(result instanceof ChartUnavailable || result.has('Chart.yaml')).toBe(true);
    }),
    runs(200),
  );
});

function tarOf(files) {
  const blocks = Object.entries(files).flatMap(([path, content]) => {
    const header = Buffer.alloc(512);
    const kind = content.to
      ? { type: 'SymbolicLink', linkpath: content.to, size: 0 }
      : { type: 'File', size: content.length };
    new Header({ path, mode: 0o644, ...kind }).encode(header);
    return content.to ? [header] : [header, Buffer.from(content.padEnd(512, '\0'))];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}

test.each([
  [() => Buffer.from('<html>Sign in</html>'), /not a whole gzip file/],
  [() => gzipSync(Buffer.alloc(65 * 2 ** 20), { level: 1 }), /past the limit of 64 MiB/],
  [() => gzipSync(packaged('web', chartFiles('web', '1.0.0'))), /holds no tar file/],
  [() => gzipSync(tarOf({ 'web/Chart.yaml': 'a', 'web/../../x': 'a' })), /has the path/],
  [() => gzipSync(tarOf({ 'web/Chart.yaml': 'a', 'web/Chart.yaml/x': 'a' })), /both a file and a folder/],
  [() => gzipSync(tarOf({ 'web/Chart.yaml': { to: '../x' } })), /has no Chart.yaml/],
])('archive %# is refused', async (make, expected) => {
  await expect(unpack(make())).rejects.toThrow(expected);
});

test('a full cache drops what was used longest ago, but not what is in use', async () => {
  const folder = scratchFolder();
  const cache = new ChartCache(folder, 10);
  const [a, b, c, d] = ['1.0.0', '2.0.0', '3.0.0', '4.0.0'].map((version) => pin(version));
  for (const one of [a, b, c, d]) {
    for (const file of fs.readdirSync(folder).map((name) => `${folder}/${name}`)) {
      fs.utimesSync(file, 0, fs.statSync(file).mtimeMs / 1000 - 60);
    }
    await cache.put(one, Buffer.from(one.version), [a]);
  }
  const kept = await Promise.all([a, b, c, d].map((one) => cache.get(one, one.digest)));
  expect(kept.map((archive) => archive?.toString())).toEqual(['1.0.0', undefined, '3.0.0', '4.0.0']);
});

test('the charts in the manual are valid and have every setting', async () => {
  const [, text] = /```yaml\n(.*?)```/s.exec(fs.readFileSync(projectPath('docs/charts.md'), 'utf8'));
  const { config } = await settingsIn(
    new Files(treeOf({ 'berth.yaml': text }), [{ path: 'berth.yaml', type: 'file', id: '' }]),
  );
  expect(new Set(config.charts.flatMap(Object.keys))).toEqual(new Set(Object.keys(chartSchema.shape)));
});

test('nothing is removed from a cluster that the charts were not rendered for', async () => {
  const { push, reconciler, clock, where } = rig();
  const { configMap, policy } = objectsIn('shop');
  const ash = { ...cluster('ash'), status: { kubernetesVersion: 'v1.33.1' } };
  const [extra, kept] = [configMap('extra'), configMap('kept')];
  const rest = [ash, kept, policy('all', kept)];
  await push([...rest, extra]);
  const renderFor = async (...capabilities) => {
    reconciler.follow({ repository: { ...repositoryOf(rest), capabilities }, revision: 'next' });
    await clock.advance(1000);
    return where('extra');
  };
  expect(await renderFor('')).toEqual({ ash: true });
  expect(await renderFor(capabilitiesOf(ash).id)).toEqual({});
});

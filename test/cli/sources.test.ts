import { describe, expect, test } from 'vitest';
import { cluster, objectsIn, weighted } from '../e2e/objects.ts';
import { scratchFolder, scratchRepository, writeFiles } from '../support/files.ts';
import { run, runJson } from './run.ts';

const { deployment, configMap, policy } = objectsIn('shop');
const aimed = (name) => ({ name, path: name, clusters: { labelSelector: { matchLabels: { env: name } } } });
const FILES = {
  'berth.yaml': { sources: [aimed('staging'), aimed('production')] },
  'clusters.yaml': Object.entries({ ash: 'staging', birch: 'production', cedar: 'production' }).map(([name, env]) =>
    cluster(name, {}, { env }),
  ),
  'staging/web.yaml': deployment('web', 1),
  'production/web.yaml': [deployment('web', 4), policy('web', deployment(), weighted())],
  'root.yaml': [configMap('motd'), policy('motd', configMap())],
};

describe('sources in each command', () => {
  test('plan has a row for each, and no source for the root', async () => {
    const folder = scratchFolder(FILES);
    const { bindings } = await runJson('plan', folder);
    expect(bindings.map(({ resource, source, clusters }) => [resource.name, source, clusters.length])).toEqual([
      ['motd', undefined, 3],
      ['web', 'production', 2],
      ['web', 'staging', 1],
    ]);
    expect((await run('plan', folder)).stdout).toMatch(/Deployment shop\/web +production +web +birch 2, cedar 2/);
    const page = (await run('plan', folder, '-o', 'html')).stdout;
    for (const text of ['"source":"staging"', '"source":"production"', 'From the source']) expect(page).toContain(text);
  });

  test('explain asks which, where several have the object', async () => {
    const folder = scratchFolder(FILES);
    await expect(run('explain', 'deploy/web', folder)).rejects.toThrow(
      /several sources: production, staging.*--source/,
    );
    await expect(run('explain', 'deploy/web', folder, '--source', 'stagin')).rejects.toThrow(/Did you mean staging/);
    await expect(run('explain', 'cm/motd', folder, '--source', 'staging')).rejects.toThrow(/source staging has no/);
    const why = await runJson('explain', 'deploy/web', folder, '--source', 'staging');
    expect(why).toMatchObject({ source: 'staging', file: 'staging/web.yaml', replicas: 1, policies: [] });
  });

  test("simulate judges each by itself, so production's copies do not save staging", async () => {
    const { changes } = await runJson('simulate', scratchFolder(FILES), '--lose', 'cluster=ash');
    expect(changes).toMatchObject([{ source: 'staging', survives: false }]);
  });

  test('diff names the source of a change, of a removal and of a manifest', async () => {
    const { work } = scratchRepository(FILES);
    writeFiles(work, {
      'staging/web.yaml': configMap('other'),
      'production/web.yaml': deployment('web', 2, { image: 'web:2' }),
    });
    const { stdout } = await run('diff', work, '--base', 'main');
    expect(stdout).toMatch(/Deployment shop\/web +staging +ash +Deleted/);
    expect(stdout).toMatch(/Deployment shop\/web +staging +ash 1 +nowhere +it is no longer in its source/);
    expect(stdout).toMatch(/Deployment shop\/web \(production\) on birch, cedar/);
  });

  test('plan --deliver karmada says what a control plane cannot hold', async () => {
    const { status, stdout } = await run('plan', scratchFolder(FILES), '--deliver', 'karmada');
    expect([status, stdout]).toEqual([1, expect.stringMatching(/one template for a name/)]);
  });
});

test('400 warnings of one cause are one line with a count, and JSON has them all', async () => {
  const names = Array.from({ length: 400 }, (_, index) => `app${index}`);
  const needing = (name) =>
    deployment(name, 1, { pod: { volumes: [{ name: 'v', secret: { secretName: `${name}-key` } }] } });
  const folder = scratchFolder({
    'cluster.yaml': cluster('ash'),
    'config.yaml': names.map((name) => configMap(name)),
    'apps.yaml': [...names.map(needing), policy('all', deployment(), {}, { propagateDeps: true })],
    'odd.yaml': policy('odd', { apiVersion: '*', kind: '*' }),
  });
  const lines = (await run('plan', folder)).stdout.split('\n').filter((line) => line.startsWith('- '));
  expect(lines).toEqual([
    expect.stringMatching(/needs the Secret app0-key.*\(400 like this/),
    expect.stringMatching(/no policy selects it.*\(400 like this/),
    expect.stringMatching(/no wildcards/),
  ]);
  expect((await runJson('plan', folder)).problems).toHaveLength(801);
});

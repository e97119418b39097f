import path from 'node:path';
import { describe, expect, test } from 'vitest';
import { parseYaml } from '../../src/api/yaml.ts';
import {
  CLUSTERS,
  cluster,
  configMap,
  DIVIDED,
  deployment,
  on,
  override,
  policy,
  reportOf,
  secret,
  shares,
  webPolicy,
} from '../report/fixtures.ts';
import { scratchFolder, scratchRepository, writeFiles } from '../support/files.ts';
import { publish, run, runJson } from './run.ts';

const FILES = { 'clusters.yaml': CLUSTERS, 'web.yaml': deployment('web'), 'policy.yaml': policy() };
const folder = (files) => scratchFolder({ ...FILES, ...files });
const web = ({ bindings }) => bindings.find(({ resource }) => resource.name === 'web');
const whereWeb = async (...args) => shares(web(await runJson('plan', ...args)).clusters);

describe('berth plan', () => {
  test('prints a table, and nothing on standard error', async () => {
    const { status, stdout, stderr } = await run('plan', folder());
    expect([status, stderr]).toEqual([0, '']);
    expect(stdout).toMatch(/^Deployment shop\/web +all +ash 2, birch 2, cedar 2$/m);
    expect(stdout).toMatch(/6 replicas on 3 clusters\.\n$/);
  });

  test('says how to begin when there is no cluster', async () => {
    expect((await run('plan', scratchFolder({ 'web.yaml': deployment('web') }))).stdout).toContain('declare a Cluster');
  });

  test('prints the JSON of the interface', async () => {
    const json = await runJson('plan', folder({ 'map.yaml': configMap('settings'), 'policy.yaml': policy(on('ash')) }));
    expect(web(json)).toEqual({
      resource: { apiVersion: 'apps/v1', kind: 'Deployment', namespace: 'shop', name: 'web' },
      policy: { kind: 'PropagationPolicy', namespace: 'shop', name: 'all' },
      scheduled: true,
      reason: 'Success',
      message: '',
      clusters: [{ name: 'ash', replicas: 6 }],
    });
    expect(json.bindings[0]).toMatchObject({ resource: { name: 'settings' } });
    expect(json.bindings[0].clusters).toEqual([{ name: 'ash' }]);
    const clusters = ['ash', 'birch', 'cedar'].map((name) => ({ name, remedyActions: [] }));
    expect(json).toMatchObject({
      clusters,
      ingresses: [],
      problems: [{ severity: 'warning', file: 'policy.yaml', line: 18 }],
    });
  });

  test.each(['table', 'json', 'html'])(
    'exits 1 with the %s still printed, and no Secret value in it',
    async (format) => {
      const broken = folder({
        'db.yaml': secret('db', { key: 'hunter22' }),
        'bad.yaml': 'kind: Secret\n x: [hunter22\n',
      });
      const stuck = folder({ 'policy.yaml': policy(on('oak')) });
      for (const [dir, word] of [
        [broken, 'bad.yaml'],
        [stuck, /NoClusterFit|Unschedulable/],
      ]) {
        const { status, stdout } = await run('plan', dir, '-o', format);
        expect(status).toBe(1);
        expect(stdout).toMatch(word);
        expect(stdout).toMatch('web');
        expect(stdout).not.toMatch('hunter22');
      }
    },
  );

  test('lists skipped files when asked', async () => {
    const dir = folder({ 'values.yaml': 'replicas: 3\n' });
    expect((await run('plan', dir)).stdout).not.toContain('values.yaml');
    expect((await run('plan', dir, '--skipped')).stdout).toMatch(/Skipped files\n.*\nvalues\.yaml +\w/);
    expect((await runJson('plan', dir, '--skipped')).skipped).toMatchObject([{ file: 'values.yaml' }]);
  });

  test('reads a commit with --ref, also of a folder that the working tree has lost', async () => {
    const { work, commit } = scratchRepository({
      ...FILES,
      'berth.yaml': 'ignore: [old]',
      'old/all.yaml': [CLUSTERS[0], deployment('web', 1), policy()],
    });
    commit({ 'web.yaml': deployment('web', 3), old: null });
    writeFiles(work, { 'web.yaml': deployment('web', 9) });
    expect(await whereWeb(work)).toBe('ash 3, birch 3, cedar 3');
    expect(await whereWeb(work, '--ref', 'HEAD')).toBe('ash 1, birch 1, cedar 1');
    expect(await whereWeb(path.join(work, 'old'), '--ref', 'HEAD~')).toBe('ash 1');
  });

  test('takes live state from the status branch and says so, unless told otherwise', async () => {
    const repository = scratchRepository(FILES);
    const report = reportOf([...CLUSTERS, deployment('web'), policy()]);
    publish(repository, report);
    writeFiles(repository.work, { 'policy.yaml': policy(on('oak')) });
    const { stdout, stderr } = await run('plan', repository.work);
    expect(stdout).toContain('NoClusterFit, stays on ash 2, birch 2, cedar 2');
    expect(stderr).toMatch(/^Using live state from berth\/status .* \d+ seconds? ago\.\n$/);
    expect(await whereWeb(repository.work, '--no-live')).toBe('');
    expect(await whereWeb(repository.work, '--live', scratchFolder({ 'hub.yaml': cluster('oak') }))).toBe('oak 6');
  });

  test("warns of what Karmada's webhook would refuse, and marks what another scheduler places", async () => {
    const spread = webPolicy({ ...DIVIDED, spreadConstraints: [{ spreadByField: 'region', minGroups: 2 }] });
    const repository = scratchRepository({ ...FILES, 'policy.yaml': spread });
    const warning = [{ severity: 'warning', file: 'policy.yaml', message: expect.stringContaining('Karmada') }];
    expect((await runJson('plan', repository.work)).problems).toEqual([]);
    expect((await runJson('plan', repository.work, '--deliver', 'karmada')).problems).toMatchObject(warning);

    const foreign = reportOf([...CLUSTERS, deployment('web'), policy()]);
    for (const binding of foreign.live.bindings) binding.spec = { ...binding.spec, schedulerName: 'other' };
    publish(repository, { ...reportOf(CLUSTERS), mode: 'karmada', live: foreign.live });
    const json = await runJson('plan', repository.work);
    expect([json.problems, web(json).estimate]).toMatchObject([warning, true]);
  });

  test('loads plugins, and names one that it cannot', async () => {
    const first = policy();
    first.metadata.annotations = { 'berth.dev/assigner': 'first' };
    const plugins = scratchFolder({
      'first.mjs':
        "export default { name: 'first', assign: ({ replicas, clusters }) => ({ [clusters[0].name]: replicas }) };",
      'idle.mjs': "export default { name: 'idle' };",
    });
    const dir = folder({ 'policy.yaml': first });
    expect(await whereWeb(dir, '--plugin', `${plugins}/first.mjs`)).toBe('ash 6');
    await expect(run('plan', dir, '--plugin', `${plugins}/idle.mjs`)).rejects.toThrow(
      /idle\.mjs: Plugin idle has none/,
    );
  });

  test.each([
    [['missing'], /missing does not exist/],
    [['web.yaml'], /is not a folder/],
    [['.', '--ref', 'main'], /--ref needs a Git repository/],
    [['.', '--live', 'missing.yaml'], /missing\.yaml does not exist/],
    [['.', '--status-branch', 'other'], /no branch other/],
  ])('refuses %s', async ([where, ...flags], message) => {
    await expect(run('plan', path.join(folder(), where), ...flags)).rejects.toThrow(message);
  });

  test('writes a page that stands alone', async () => {
    const { stdout } = await run('plan', folder(), '-o', 'html');
    expect(stdout).toMatch(/^<!doctype html>.*shop\/web.*<\/html>\n$/s);
    // Preact names the namespaces of HTML, SVG and MathML.
    expect(stdout).not.toMatch(/https?:\/\/(?!www\.w3\.org\/)|connect-src/);
  });
});

describe('berth render', () => {
  const mirror = override('Deployment', 'ash', {
    imageOverrider: [{ component: 'Tag', operator: 'replace', value: '2' }],
  });

  test("gives a cluster's share with its overrides, the same as YAML and as one List", async () => {
    const dir = folder({
      'more.yaml': [mirror, configMap('words', { no: 'no', mode: '0644' }), secret('db', { key: 'hunter22' })],
    });
    const list = await runJson('render', dir, '--cluster', 'ash');
    expect(list).toMatchObject({ apiVersion: 'v1', kind: 'List' });
    const of = (kind) => list.items.find((item) => item.kind === kind);
    expect(of('Deployment').spec).toMatchObject({
      replicas: 2,
      template: { spec: { containers: [{ image: 'app:2' }] } },
    });
    expect(of('Secret').stringData).toEqual({ key: 'hunter22' });
    const { stdout, status } = await run('render', dir, '--cluster', 'ash');
    expect([status, stdout.split(/^---\n/m).map(parseYaml)]).toEqual([0, list.items]);
  });

  test('puts a Namespace before what lives in it', async () => {
    const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop' } };
    const { items } = await runJson('render', folder({ 'z.yaml': namespace }), '--cluster', 'ash');
    expect(items.map(({ kind }) => kind)).toEqual(['Namespace', 'Deployment']);
  });

  test('exits 1 when its output may be incomplete, and says why on standard error', async () => {
    const dir = folder({ 'api.yaml': [deployment('api'), policy(on('oak'), 'api')] });
    const { status, stdout, stderr } = await run('render', dir, '--cluster', 'ash');
    expect([status, stdout.includes('name: web')]).toEqual([1, true]);
    expect(stderr).toMatch(/api\.yaml:1 Deployment shop\/api is unschedulable/);
  });

  test('tells an empty cluster from a mistyped one', async () => {
    const dir = folder({ 'policy.yaml': webPolicy(on('ash')) });
    const empty = { status: 0, stdout: '', stderr: 'Nothing is placed on birch.\n' };
    expect(await run('render', dir, '--cluster', 'birch')).toEqual(empty);
    await expect(run('render', dir, '--cluster', 'brich')).rejects.toThrow('Did you mean birch?');
  });
});

describe('berth simulate', () => {
  test('--lose gives changes and problems', async () => {
    const { changes, problems } = await runJson(
      'simulate',
      folder({ 'policy.yaml': webPolicy() }),
      '--lose',
      'cluster=ash',
      '--lose',
      'region=us',
    );
    expect(changes.map(({ resource, before, after }) => [resource.name, shares(before), shares(after)])).toEqual([
      ['web', 'ash 2, birch 2, cedar 2', 'birch 6'],
    ]);
    expect(problems).toEqual([]);
    const { status, stdout } = await run('simulate', folder(), '--lose', 'region=eu');
    expect(status).toBe(0);
    expect(stdout).toMatch(/Deployment shop\/web +2 of 6 replicas left +ash 2, birch 2, cedar 2 +cedar 6 +no/);
  });

  test('--each exits 1 when one outage is not survived', async () => {
    const dir = folder({ 'policy.yaml': policy(on('ash', 'birch')) });
    expect((await run('simulate', dir, '--each', 'provider')).status).toBe(0);
    const { status, stdout } = await run('simulate', dir, '--each', 'region');
    expect(status).toBe(1);
    expect(stdout).toMatch(/^eu .* 1 workload cannot survive\nus .* Survives$/m);
  });

  test('gives no verdict on a repository with errors', async () => {
    const { status, stdout } = await run('simulate', folder({ 'web.yaml': 'kind: [' }), '--each', 'region');
    expect([status, stdout.includes('web.yaml'), stdout.includes('Survives')]).toEqual([1, true, false]);
  });

  test.each([
    [[], /say what fails/],
    [['--lose', 'rack=1'], /Write FIELD=VALUE/],
    [['--lose', 'region=eu', '--each', 'zone'], /cannot be used with/],
  ])('refuses %s', async (flags, message) => {
    await expect(run('simulate', folder(), ...flags)).rejects.toThrow(message);
  });
});

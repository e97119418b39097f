import { describe, expect } from 'vitest';
import { pathOf } from '../../src/sandbox/sandbox.ts';
import { runJson } from '../cli/run.ts';
import { problemLike, statusAt, statusWhere } from './daemon.ts';
import { fleetOf, soon } from './fleet.ts';
import { cluster } from './objects.ts';
import { pull } from './puller.ts';

const test = fleetOf('ash', 'birch');
const aimed = (name, path, label = path) => ({
  name,
  path,
  substitute: true,
  clusters: { labelSelector: { matchExpressions: [{ key: label, operator: 'Exists' }] } },
});

describe.each(['direct', 'git'])('sources under --deliver %s', (mode) => {
  test('nothing restarts on the way in', async ({ world }) => {
    const { repo, hub, deployment, configMap, policy } = world;
    const web = (image, name = 'web') => deployment(name, undefined, { image });
    const labelled = (ash, birch) => [cluster('ash', {}, { [ash]: 'yes' }), cluster('birch', {}, { [birch]: 'yes' })];
    const settings = (...sources) => ({ 'berth.yaml': { sources } });
    const [STAGING, PRODUCTION] = [aimed('staging', 'staging'), aimed('production', 'production')];
    const where = configMap('where', { cluster: `\${cluster.name}` });

    const folders = () => repo.remote('rev-parse', 'berth/deploy:clusters');
    const copies = (object) =>
      world.across(object, ({ metadata, spec }) => `${metadata.uid} ${spec.template.spec.containers[0].image}`);
    /** Waits for a commit to be delivered. In `git` mode, nothing that runs may have left a cluster's folder meanwhile. */
    async function deliver(files) {
      await statusAt(repo, repo.push(files));
      if (mode === 'direct')
        return statusWhere(repo, 'all applied', ({ counts }) => counts.unknown + counts.notApplied === 0);
      expect(repo.remote('log', '--diff-filter=D', '--name-only', '--format=', 'berth/deploy')).toBe('');
      await Promise.all(['ash', 'birch'].map((name) => pull(world, name)));
    }

    await Promise.all([world.ash, world.birch].map(world.makeNamespace));
    world.kubelets();
    const first = repo.push({
      'clusters.yaml': labelled('staging', 'production'),
      'root.yaml': [web('web:1'), web('api:1', 'api'), policy('all', web())],
    });
    if (mode === 'direct') world.run();
    else world.start(['--deliver', 'git', '--kubeconfig', hub.kubeconfig, '--no-leader-elect']);
    await statusAt(repo, first);
    await deliver({ 'README.md': 'Start' });
    await soon(async () => Object.keys(await copies(web()))).toEqual(['ash', 'birch']);
    const [webs, apis] = [await copies(web()), await copies(web('', 'api'))];

    // From the root to sources.
    const both = (file, content) => ({ [`staging/${file}`]: content, [`production/${file}`]: content });
    await deliver({
      ...settings(STAGING, PRODUCTION),
      'root.yaml': null,
      ...both('web.yaml', [web('web:1'), where]),
      ...both('api.yaml', web('api:1', 'api')),
    });
    await soon(() => world.across(where, ({ data }) => data.cluster)).toEqual({ ash: 'ash', birch: 'birch' });
    expect(await copies(web())).toEqual(webs);
    expect(await world.across(web(), ({ metadata }) => metadata.generation)).toEqual({ ash: 1, birch: 1 });

    // Between sources.
    const SHARED = { name: 'shared', path: 'shared' };
    await deliver({
      ...settings(STAGING, PRODUCTION, SHARED),
      ...both('api.yaml', null),
      'shared/api.yaml': web('api:1', 'api'),
    });
    expect(await copies(web('', 'api'))).toEqual(apis);

    // A rename.
    await deliver({ 'staging/web.yaml': [web('web:2'), where] });
    await soon(() => copies(web())).toEqual({ ...webs, ash: webs.ash.replace('web:1', 'web:2') });
    const [writes, before] = [await world.watchWrites(['ash', 'birch']), mode === 'git' && folders()];
    const renamed = [aimed('qa', 'staging'), aimed('live', 'production'), SHARED];
    await deliver(settings(...renamed));
    expect([await writes(), mode === 'git' && folders()]).toEqual([[], before]);
    const status = await runJson('status', '--repo', repo.bare);
    expect(status.sources).toEqual(['qa', 'live', 'shared'].map((name) => ({ name, revision: status.revision })));
    const rows = status.bindings.filter(({ resource }) => resource.name === 'web');
    expect(rows.map(({ source, clusters }) => [source, clusters])).toEqual([
      ['live', [{ name: 'birch', replicas: 1 }]],
      ['qa', [{ name: 'ash', replicas: 1 }]],
    ]);

    // A missing folder, and a commit that makes two sources collide.
    const refused = async (files, reason) => {
      const revision = repo.push(files);
      const { sources } = await statusWhere(repo, 'a refusal', (now) => now.refused === revision);
      expect(sources[0]).toEqual({ name: 'qa', revision: status.revision, refused: revision });
      await problemLike(repo, reason);
      expect([await writes(), mode === 'git' && folders()]).toEqual([[], before]);
    };
    await refused({ 'staging/web.yaml': null }, /path "staging" does not exist/);
    const everywhere = settings({ ...renamed[0], clusters: undefined }, ...renamed.slice(1));
    await refused(
      { ...everywhere, 'staging/web.yaml': [web('web:2'), where] },
      /both the source live .* and the source qa .* on birch/,
    );

    // Labels in Git move each cluster to the other source.
    await deliver({ ...settings(...renamed), 'clusters.yaml': labelled('production', 'staging') });
    const swapped = { ash: webs.ash, birch: webs.birch.replace('web:1', 'web:2') };
    await soon(() => copies(web())).toEqual(swapped);

    // A live label puts ash in both. That copy is held and reported, and other commits go on.
    await hub.merge(pathOf(cluster('ash')), { metadata: { labels: { staging: 'yes' } } });
    await problemLike(repo, /web: both the source live .* and the source qa .* put it on ash, and they differ/);
    await statusAt(repo, repo.push({ 'staging/web.yaml': [web('web:3'), where] }));
    if (mode === 'git') await Promise.all(['ash', 'birch'].map((name) => pull(world, name)));
    await soon(() => copies(web())).toEqual({ ash: webs.ash, birch: webs.birch.replace('web:1', 'web:3') });

    // Once Git no longer calls it production, the live label alone moves it.
    await deliver({ 'clusters.yaml': labelled('other', 'staging') });
    await soon(async () => (await copies(web())).ash).toBe(webs.ash.replace('web:1', 'web:3'));
    await statusWhere(repo, 'no error', ({ counts }) => counts.errors === 0);
  }, 180_000);
});

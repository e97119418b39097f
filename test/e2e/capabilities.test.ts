import { beforeAll, expect } from 'vitest';
import { pathOf } from '../../src/sandbox/sandbox.ts';
import { chartFiles, under } from '../charts/support.ts';
import { configMap, useBuildTools } from '../source/support.ts';
import { scratchFolder } from '../support/files.ts';
import { fleetOf, soon } from './fleet.ts';

beforeAll(useBuildTools);
const test = fleetOf('ash');

/** One ConfigMap has the cluster's version, and another is there only if the cluster serves `api`. */
const fleetFiles = ({ namespace, clusters }, api) => ({
  'berth.yaml': { sources: [{ name: 'web', namespace, charts: [{ path: 'web' }] }] },
  'clusters.yaml': clusters,
  ...under(
    'web',
    chartFiles('web', '1.0.0', {
      'templates/main.yaml': configMap('version', 'data: {version: "{{ .Capabilities.KubeVersion.Version }}"}'),
      'templates/extra.yaml': `{{ if .Capabilities.APIVersions.Has "${api}" }}\n${configMap('extra')}{{ end }}`,
    }),
  ),
});

const widgets = (group) => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `widgets.${group}` },
  spec: {
    group,
    scope: 'Namespaced',
    names: { kind: 'Widget', plural: 'widgets' },
    versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }],
  },
});

test("direct: a chart follows a member's APIs, and one that is down at a restart is not lost", async ({ world }) => {
  const { ash, object, repo } = world;
  const [version, extra] = ['version', 'extra'].map((name) => object('v1', 'ConfigMap', name));
  await world.makeNamespace(ash);
  repo.push(fleetFiles(world, 'a.example.com/v1/Widget'));
  const daemon = world.run(['--interval', '300ms']);
  const { gitVersion } = await ash.find('/version');
  await soon(() => world.across(version, ({ data }) => data.version)).toEqual({ ash: gitVersion });
  expect(await world.holders(extra)).toEqual([]);
  const definition = widgets('a.example.com');
  await ash.apply(definition);
  await soon(() => world.holders(extra)).toEqual(['ash']);
  await daemon.stop();

  // The same API, now behind a Service that does not exist.
  await ash.remove(pathOf(definition));
  await soon(() => ash.find('/apis/apiregistration.k8s.io/v1/apiservices/v1.a.example.com')).toBeUndefined();
  await ash.apply({
    apiVersion: 'apiregistration.k8s.io/v1',
    kind: 'APIService',
    metadata: { name: 'v1.a.example.com' },
    spec: {
      group: 'a.example.com',
      version: 'v1',
      groupPriorityMinimum: 100,
      versionPriority: 100,
      service: { namespace: 'default', name: 'missing' },
    },
  });
  await soon(async () => JSON.stringify(await ash.find('/apis'))).toContain('a.example.com');
  const writes = await world.watchWrites(['ash']);
  const restarted = world.run(['--once']);
  expect((await restarted.exited).status).toBe(0);
  expect([await writes(), restarted.logged('charts rendered again')]).toEqual([[], []]);
});

test('git with no hub: one run renders for the member, and the next changes nothing', async ({ world }) => {
  const { ash, repo, sandbox } = world;
  await ash.apply(widgets('b.example.com'));
  repo.push(fleetFiles(world, 'b.example.com/v1'));
  const once = async () => {
    const daemon = world.start(['--members', sandbox.kubeconfig(['ash']), '--once'], { stateDir: scratchFolder() });
    expect((await daemon.exited).status).toBe(0);
    return [repo.remote('rev-parse', 'berth/deploy'), daemon.logged('charts rendered again').length];
  };
  const [tip] = await once();
  const history = repo.remote('log', '--patch', 'berth/deploy');
  expect(history).toContain('name: extra');
  expect(history.match(/^[+-] +version: v.*/gm)).toEqual([`+  version: ${(await ash.find('/version')).gitVersion}`]);
  expect(await once()).toEqual([tip, 0]);
});

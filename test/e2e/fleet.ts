import { afterAll, test as base, beforeAll, expect } from 'vitest';
import { KINDS } from '../../src/api/kinds.ts';
import { standInKubelet } from '../../src/sandbox/kubelet.ts';
import { pathOf, startSandbox } from '../../src/sandbox/sandbox.ts';
import { scratchRepository } from '../support/files.ts';
import { startDaemon } from './daemon.ts';
import { karmadaCrds } from './karmada-stand-in.ts';
import { cluster, objectsIn } from './objects.ts';

/** Asserts on something that is on its way. */
export const soon = (probe, timeout = 45_000) => expect.poll(probe, { timeout, interval: 50 });

/**
 * Starts a hub and these members for a file, and gives a `test` whose `world` has a namespace, a repository and
 * daemons of its own. The hub is emptied between tests.
 */
export function fleetOf(...members) {
  let sandbox;
  let count = 0;
  beforeAll(async () => {
    sandbox = await startSandbox(['hub', ...members]);
    for (const definition of karmadaCrds()) await sandbox.servers.hub.apply(definition);
  });
  afterAll(() => sandbox?.stop());

  return base.extend({
    world: async ({ task }, use) => {
      const cleanups = [];
      const daemons = [];
      await use(worldIn(sandbox, members, `shop-${++count}`, cleanups, daemons));
      if (task.result?.state === 'fail')
        console.log(daemons.map((daemon) => daemon.output().slice(-6000)).join('\n----\n'));
      await Promise.all(daemons.map((daemon) => daemon.kill()));
      for (const cleanup of cleanups) await cleanup();
      const servers = Object.values(sandbox.servers);
      for (const server of servers) server.thaw();
      await Promise.all(servers.map((server) => server.start()));
      await Promise.all([
        emptyHub(sandbox.servers.hub),
        ...members.map((name) => removeAll(sandbox.servers[name], SLICES)),
      ]);
    },
  });
}

const SLICES = { apiVersion: 'discovery.k8s.io/v1', kind: 'EndpointSlice' };

async function removeAll(server, { apiVersion, kind }, namespace = undefined) {
  const list = await server.find(pathOf({ apiVersion, kind, metadata: { namespace } }));
  await Promise.all(
    (list?.items ?? []).map(({ metadata }) => server.remove(pathOf({ apiVersion, kind, metadata })).catch(() => {})),
  );
}

const emptyHub = (hub) =>
  Promise.all([
    ...Object.entries(KINDS).map(([kind, { apiVersion }]) => removeAll(hub, { apiVersion, kind })),
    removeAll(hub, { apiVersion: 'v1', kind: 'ConfigMap' }, 'berth-system'),
    removeAll(hub, { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease' }, 'berth-system'),
  ]);

function worldIn(sandbox, members, namespace, cleanups, daemons) {
  const { servers } = sandbox;
  const { hub } = servers;
  const repo = scratchRepository();
  const bindingPath = ({ kind, metadata }) =>
    pathOf({
      apiVersion: KINDS.ResourceBinding.apiVersion,
      kind: metadata.namespace ? 'ResourceBinding' : 'ClusterResourceBinding',
      metadata: { namespace: metadata.namespace, name: `${metadata.name}-${kind.toLowerCase()}` },
    });
  const start = (flags, options) => {
    daemons.push(startDaemon(['--repo', repo.bare, ...flags], options));
    return daemons.at(-1);
  };
  const direct = ['--kubeconfig', hub.kubeconfig, '--members', sandbox.kubeconfig(members)];
  const across = async (object, read) => {
    const copies = await Promise.all(members.map(async (name) => [name, await servers[name].find(pathOf(object))]));
    return Object.fromEntries(copies.filter(([, copy]) => copy).map(([name, copy]) => [name, read(copy)]));
  };
  return {
    ...servers,
    ...objectsIn(namespace),
    sandbox,
    namespace,
    repo,
    start,
    bindingPath,
    across,
    clusters: members.map((name) => cluster(name)),
    /** `--deliver direct`. A test that kills the daemon need not wait for a Lease to run out. */
    run: (flags = [], options = {}) => start([...direct, '--no-leader-elect', ...flags], options),
    elect: (flags = [], options = {}) => start([...direct, ...flags], options),
    after: (cleanup) => cleanups.push(cleanup),
    binding: (object) => hub.find(bindingPath(object)),
    /** The members that have an object. */
    holders: async (object) => Object.keys(await across(object, () => true)),
    replicas: (object) => across(object, ({ spec }) => spec.replicas),
    uids: (object) => across(object, ({ metadata }) => metadata.uid),
    makeNamespace: (server) => server.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } }),
    kubelets(ready = () => true) {
      for (const name of members)
        cleanups.push(standInKubelet(servers[name], { ready: (object) => ready(name, object) }).stop);
    },
    /** Berth's writes from now on, apart from its Lease, as `server verb path`. */
    async watchWrites(names = Object.keys(servers)) {
      const all = async (name) =>
        (await servers[name].writes())
          .filter(({ userAgent, uri }) => userAgent === 'berth' && !uri.includes('/leases'))
          .map(({ verb, uri }) => `${name} ${verb} ${uri.split('?')[0]}`);
      const before = await Promise.all(names.map(all));
      return async () =>
        (await Promise.all(names.map(all))).flatMap((writes, index) => writes.slice(before[index].length));
    },
    setCondition: (name, type, status) =>
      hub.apply(
        {
          ...cluster(name),
          spec: undefined,
          status: {
            conditions: [
              {
                type,
                status,
                reason: 'Probed',
                message: '',
                lastTransitionTime: new Date().toISOString().replace(/\.\d+/, ''),
              },
            ],
          },
        },
        { manager: 'heartbeat', subresource: 'status' },
      ),
  };
}

export const conditionOf = (object, type) => object?.status?.conditions?.find((condition) => condition.type === type);

import { expect } from 'vitest';
import { configSchema } from '../../src/api/config.ts';
import { KINDS } from '../../src/api/kinds.ts';
import { keyOf } from '../../src/api/object.ts';
import { NO_STATE } from '../../src/api/state.ts';
import { FORMAT_ANNOTATION, MEMORY_ANNOTATION } from '../../src/api/stored.ts';
import { without } from '../../src/api/values.ts';
import { goneCopies } from '../../src/deliver/gone.ts';
import { CatchUp } from '../../src/deliver/karmada/catch-up.ts';
import { compare } from '../../src/preview/comparison.ts';
import { Reconciler } from '../../src/reconcile/reconciler.ts';
import { recordFiles } from '../../src/report/status-files.ts';
import { MemoryStore } from '../../src/state/memory.ts';
import { manualClock, runtimeOf } from '../support/clock.ts';

export const repositoryOf = (objects, settings = {}) => ({
  config: configSchema.parse(settings),
  objects: objects.map((one) => ({ file: 'fleet.yaml', line: 1, ...(one.kind ? { object: one } : one) })),
  problems: [],
  skipped: [],
});

const countOf = (spec) => spec?.replicas ?? spec?.parallelism;

/**
 * The real pass on the in-memory store and a manual clock. The members are a stand-in: a map from `cluster key` to
 * the Work that was applied. `healthOf(cluster, manifest)` says how each copy does, and `Complete` ends a Job.
 * Under Karmada, `controllers` from karmada-controllers.ts take it from the control plane to the clusters.
 */
export function rig({
  mode = 'direct',
  stored = {},
  healthOf = () => 'Healthy',
  statusOf = () => undefined,
  wrap = (store) => store,
  running = new Map(),
  installation = undefined,
  clock = manualClock(),
  commits = { count: 0 },
  ask = undefined,
  patienceOf = () => undefined,
  observe = () => ({}),
  movePendingAfterMs = undefined,
  controllers = undefined,
} = {}) {
  const memory = new MemoryStore({ clusters: [], bindings: [], state: NO_STATE, pauses: [], ...stored });
  const store = wrap(memory);
  /** The Jobs that the members have been asked about, whether or not they are there. */
  const jobs = new Set();
  const writes = [];
  const runtime = runtimeOf({ clock, replan: () => reconciler.replan() });
  const copy = (cluster, key) => {
    const work = running.get(`${cluster} ${key}`);
    const replicas = countOf(work?.manifest?.spec);
    if (!work) return jobs.has(`${cluster} ${key}`) ? { applied: false, health: 'Unknown', exists: false } : undefined;
    const health = healthOf(cluster, work.manifest);
    const finished = work.manifest.kind === 'Job' && ['Complete', 'Failed'].includes(health) ? health : undefined;
    return {
      applied: true,
      exists: true,
      hash: work.hash,
      replicas,
      finished,
      patienceMs: patienceOf(work.manifest),
      status: statusOf(cluster, work.manifest),
      health: health === 'Complete' ? 'Healthy' : health,
    };
  };
  const members = mode === 'direct' ? { copy, caughtUp: async () => {} } : undefined;
  const isGone = (cluster, key) => !running.has(`${cluster} ${key}`);

  function copies() {
    const all = new Map();
    for (const [cluster, key] of [...running.keys(), ...jobs].map((id) => id.split(' '))) {
      all.set(cluster, new Map(all.get(cluster)).set(key, copy(cluster, key)));
    }
    return all;
  }

  function carryOut({ bindings }, unrecorded) {
    for (const { key, resource, works } of bindings.filter((change) => !unrecorded.has(change.key))) {
      for (const work of works) {
        const id = `${work.cluster} ${key}`;
        if (resource.kind === 'Job' && members && !jobs.has(id)) runtime.replan(jobs.add(id));
        if (controllers?.isNew(key)) runtime.replan();
        const before = running.get(id);
        const isCleared = work.run?.phase === 'clearing';
        if (work.verb === 'keep' || (work.run && !isCleared && (before || work.run.phase !== 'due'))) continue;
        if (work.verb === 'apply' && !isCleared) running.set(id, work);
        else running.delete(id);
        if (before?.hash === running.get(id)?.hash && before?.replicas === running.get(id)?.replicas) continue;
        writes.push(`${isCleared ? 'clear' : work.verb} ${resource.name} on ${work.cluster}`);
        members?.onCopy(key);
        runtime.replan();
      }
    }
  }

  const catchUp = new CatchUp(() => undefined);
  const delivery = {
    health: { direct: 'berth', git: 'nobody', karmada: 'karmada' }[mode],
    members,
    isInMotion: controllers && (() => true),
    limits: () => (mode === 'karmada' ? { karmada: { schedulerName: 'berth' } } : {}),
    templates: controllers && {
      copy: (key) => controllers.view(running).templates.get(key),
      generationOf: (resource) => controllers.view(running).generations.get(keyOf(resource)),
    },
    parts: [],
    async observe({ revision }, { bindings, state }) {
      if (revision !== state.revision) catchUp.expectChanges(clock.elapsed());
      const catchingUp = catchUp.isUnderWay(bindings, false, clock.elapsed());
      return {
        ...observe(),
        copies: members && copies(),
        gone: goneCopies(state.templates ?? bindings, isGone),
        karmada: mode === 'karmada' ? { schedulerName: 'berth', catchingUp, ...controllers?.view(running) } : undefined,
      };
    },
    async dispatch({ changes, templates }, unrecorded) {
      carryOut(templates ?? changes, unrecorded);
      if (await controllers?.sync(running, store.bindings, healthOf)) runtime.replan();
      if (templates && !controllers)
        await detect(
          [...running.values()].map(({ manifest }) => manifest),
          store.bindings,
        );
    },
  };
  if (mode === 'karmada') asKarmadaKeepsThem(store.bindings);
  const failures = [];
  const reconciler = new Reconciler(runtime, {
    store,
    delivery,
    installation,
    ask,
    movePendingAfterMs,
    onFailure: (error) => failures.push(error),
  });
  let inForce = repositoryOf([]);

  /** Puts a commit in force, and lets it come to rest. */
  async function push(objects, { approvals = [], directives = [], ...settings } = {}) {
    const previous = inForce;
    inForce = repositoryOf(objects, settings);
    reconciler.follow({ repository: inForce, previous, revision: `r${++commits.count}`, approvals, directives });
    await clock.advance(mode === 'karmada' ? 3000 : 1000);
    return reconciler.last?.decision;
  }

  return {
    push,
    /** As `push`, and asserts that a preview of the commit shows the same holds. */
    async merge(objects, { approvals = [], directives = [], ...settings } = {}) {
      const live = await memory.read();
      const preview = compare({
        base: inForce,
        merged: repositoryOf(objects, settings),
        live,
        state: JSON.parse(recordFiles(live, live.state, mode).get('state.json')),
        approvals: new Set(approvals),
        directives,
        mode,
        now: clock.now(),
      });
      const decision = await push(objects, { approvals, directives, ...settings });
      expect(preview.holds.map(({ id }) => id).sort()).toEqual(decision.holds.map(({ id }) => id).sort());
      return { ...decision, preview };
    },
    clock,
    commits,
    runtime,
    memory,
    reconciler,
    delivery,
    running,
    writes,
    failures,
    async wake(ms = 1000) {
      for (const id of running.keys()) members?.onCopy(id.split(' ')[1]);
      reconciler.replan();
      await clock.advance(ms);
      return reconciler.last.decision;
    },
    /** Each cluster's count of an object, or true where it has none. */
    where: (name) =>
      Object.fromEntries(
        [...running]
          .filter(([id]) => id.includes(`/${name}/`))
          .map(([, work]) => [work.cluster, work.replicas ?? true]),
      ),
  };
}

/** Berth writes only a binding's clusters and annotations there. */
function asKarmadaKeepsThem(bindings) {
  const put = bindings.put.bind(bindings);
  const isStored = bindings.isStored.bind(bindings);
  const withoutTasks = (binding) => ({ ...binding, spec: { ...binding.spec, gracefulEvictionTasks: undefined } });
  const merged = (binding) => {
    const { annotations: written } = binding.metadata;
    // As with server-side apply, Berth's memory goes when Berth leaves it out.
    const dropped = written[FORMAT_ANNOTATION] ? [MEMORY_ANNOTATION] : [];
    const annotations = { ...without(bindings.get(binding.metadata)?.metadata.annotations, dropped), ...written };
    return withoutTasks({ ...binding, metadata: { ...binding.metadata, annotations } });
  };
  bindings.put = (binding) => put(merged(binding));
  bindings.isStored = (binding) => isStored(merged(binding));
}

/** A stand-in for Karmada's detector, for policies that select by kind. */
async function detect(objects, bindings) {
  const wanted = new Set();
  for (const { apiVersion, kind, metadata, spec } of objects) {
    const policy = objects.find((object) => object.spec?.resourceSelectors?.some((selector) => selector.kind === kind));
    if (!policy) continue;
    const named = { namespace: metadata.namespace, name: `${metadata.name}-${kind.toLowerCase()}` };
    const binding = {
      apiVersion: KINDS.ResourceBinding.apiVersion,
      kind: 'ResourceBinding',
      metadata: { ...named, annotations: { 'propagationpolicy.karmada.io/name': policy.metadata.name } },
      spec: {
        resource: { apiVersion, kind, ...metadata },
        replicas: countOf(spec),
        placement: policy.spec.placement,
        failover: policy.spec.failover,
        schedulerName: policy.spec.schedulerName,
        clusters: bindings.get(named)?.spec.clusters,
      },
    };
    wanted.add(named.name);
    if (!bindings.isStored(binding)) await bindings.put(binding);
  }
  for (const binding of bindings.values()) if (!wanted.has(binding.metadata.name)) await bindings.remove(binding);
}

import { isPropagationPolicy, KINDS } from '../../src/api/kinds.ts';
import { canonicalJson, keyOf, refOf } from '../../src/api/object.ts';
import { withValue } from '../../src/api/values.ts';
import { rankClaims, SelectorIndex } from '../../src/plan/match.ts';

const indexOf = (objects) => new SelectorIndex(objects.map((object) => ({ object })));
const keyIn = (object) => keyOf(refOf(object));
const isSuspended = ({ suspension }, cluster) =>
  suspension?.dispatching || suspension?.dispatchingOnClusters?.clusterNames.includes(cluster);

/** As an API server counts them. */
function nextGeneration(before, manifest) {
  const isSame = canonicalJson(before?.manifest.spec ?? {}) === canonicalJson(manifest.spec ?? {});
  return before && isSame ? before.generation : (before?.generation ?? 0) + 1;
}

/**
 * A stand-in for Karmada's detector and its binding, execution and status controllers. It knows `plaintext` overrides
 * by cluster name. A suspended copy stays as it is, and goes on reporting. Deleting is never suspended.
 */
export function karmadaControllers() {
  const templates = new Map();
  /** By `cluster key`. */
  const copies = new Map();
  const asked = new Set();
  /** `detector` and `delivery` can each be stopped, to show what waits for them. */
  const stopped = new Set();
  /** Each version that a cluster has been sent, in order. */
  const sent = [];

  async function detect(objects, bindings) {
    const policies = indexOf(objects.filter(isPropagationPolicy));
    for (const template of objects) {
      const policy = rankClaims(policies.matches(template))[0]?.policy.object;
      if (!policy) continue;
      const { namespace, name } = template.metadata;
      const named = { namespace, name: `${name}-${template.kind.toLowerCase()}` };
      const { placement = {}, schedulerName, suspension } = policy.spec;
      const stored = bindings.get(named);
      const binding = {
        apiVersion: KINDS.ResourceBinding.apiVersion,
        kind: 'ResourceBinding',
        metadata: { ...named, annotations: { [`${policy.kind.toLowerCase()}.karmada.io/name`]: policy.metadata.name } },
        spec: {
          resource: refOf(template),
          replicas: template.spec?.replicas,
          clusters: stored?.spec.clusters,
          ...{ placement, schedulerName, suspension },
        },
      };
      if (!bindings.isStored(binding)) await bindings.put(binding);
    }
    for (const binding of bindings.values())
      if (!templates.has(keyOf(binding.spec.resource))) await bindings.remove(binding);
  }

  function send({ name: cluster, replicas }, key, overrides) {
    const { manifest: template, generation: given } = templates.get(key);
    const rules = overrides.matches(template).flatMap(({ policy }) => policy.object.spec.overrideRules);
    const edits = rules
      .filter(({ targetCluster }) => targetCluster?.clusterNames.includes(cluster) ?? true)
      .flatMap(({ overriders }) => overriders.plaintext);
    const manifest = structuredClone(replicas ? withValue(template, ['spec', 'replicas'], replicas) : template);
    for (const { path, value } of edits) {
      const steps = path.split('/').slice(1);
      steps.slice(0, -1).reduce((inner, step) => inner[step], manifest)[steps.at(-1)] = value;
    }
    const before = copies.get(`${cluster} ${key}`);
    if (canonicalJson(before?.manifest ?? {}) !== canonicalJson(manifest)) sent.push({ cluster, manifest });
    copies.set(`${cluster} ${key}`, { cluster, key, manifest, given, generation: nextGeneration(before, manifest) });
  }

  function reflected({ cluster, manifest, given, generation }, healthOf) {
    const health = healthOf(cluster, manifest);
    const copy = { clusterName: cluster, applied: true, health: 'Healthy' };
    if (manifest.kind === 'Job') return { ...copy, status: { conditions: [{ type: health, status: 'True' }] } };
    if (manifest.kind !== 'Deployment') return copy;
    const { replicas } = manifest.spec;
    // One new pod is started beside the old ones, which is all that Karmada asks of a single replica.
    const counts =
      health === 'Healthy' ? { replicas, updatedReplicas: replicas } : { replicas: replicas + 1, updatedReplicas: 1 };
    return {
      ...copy,
      health: counts.updatedReplicas < replicas ? 'Unhealthy' : 'Healthy',
      status: { ...counts, generation, observedGeneration: generation, resourceTemplateGeneration: given },
    };
  }

  /** A template is healthy, or finished, when all its clusters are at its generation. */
  let summed = new Map();

  return {
    copies,
    sent,
    stopped,
    isNew: (key) => !asked.has(key) && asked.add(key),

    view(running) {
      const seen = Array.from(asked, (key) => {
        const { hash, manifest } = running.get(`the hub ${key}`) ?? {};
        if (!manifest) return [key, { applied: false, health: 'Unknown', exists: false }];
        const { health = 'Progressing', finished } = summed.get(`${key} ${hash}`) ?? {};
        return [key, { applied: true, exists: true, hash, health, finished }];
      });
      const generations = new Map(Array.from(templates, ([key, { generation }]) => [key, generation]));
      return { templates: new Map(seen), generations };
    },

    /** Says whether any template is now doing otherwise. */
    async sync(running, bindings, healthOf) {
      const works = [...running.values()];
      const objects = works.map(({ manifest }) => manifest);
      for (const manifest of objects) {
        const key = keyIn(manifest);
        templates.set(key, { manifest, generation: nextGeneration(templates.get(key), manifest) });
      }
      for (const key of templates.keys()) if (!running.has(`the hub ${key}`)) templates.delete(key);
      if (!stopped.has('detector')) await detect(objects, bindings);

      const overrides = indexOf(objects.filter(({ kind }) => kind.endsWith('OverridePolicy')));
      const targets = new Map(bindings.values().map(({ spec }) => [keyOf(spec.resource), spec.clusters ?? []]));
      for (const [id, { key, cluster }] of copies)
        if (!templates.has(key) || !targets.get(key)?.some(({ name }) => name === cluster)) copies.delete(id);
      for (const binding of bindings.values().filter(({ spec }) => templates.has(keyOf(spec.resource)))) {
        const key = keyOf(binding.spec.resource);
        for (const target of stopped.has('delivery') ? [] : targets.get(key))
          if (!isSuspended(binding.spec, target.name)) send(target, key, overrides);
        const aggregatedStatus = [...copies.values()]
          .filter((copy) => copy.key === key)
          .map((copy) => reflected(copy, healthOf));
        await bindings.setStatus(binding, { ...binding.status, aggregatedStatus });
      }

      const before = canonicalJson([...summed]);
      summed = new Map(
        works.map(({ manifest, hash }) => {
          const key = keyIn(manifest);
          const states = (targets.get(key) ?? []).map(({ name }) => {
            const copy = copies.get(`${name} ${key}`);
            return copy?.given === templates.get(key).generation ? healthOf(name, copy.manifest) : 'Progressing';
          });
          const areAll = (...wanted) => states.length > 0 && states.every((state) => wanted.includes(state));
          const ended = areAll('Complete') ? 'Complete' : areAll('Complete', 'Failed') ? 'Failed' : undefined;
          const state = {
            Job: { finished: ended, health: ended === 'Failed' ? ended : 'Healthy' },
            Deployment: { health: areAll('Healthy') ? 'Healthy' : 'Progressing' },
          };
          return [`${key} ${hash}`, state[manifest.kind] ?? { health: 'Healthy' }];
        }),
      );
      return canonicalJson([...summed]) !== before;
    },
  };
}

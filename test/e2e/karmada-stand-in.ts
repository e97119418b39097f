import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { KINDS } from '../../src/api/kinds.ts';
import { parseYaml } from '../../src/api/yaml.ts';
import { pathOf } from '../../src/sandbox/sandbox.ts';
import { until } from '../../src/sandbox/until.ts';
import { crd } from './objects.ts';

const BINDING = { apiVersion: KINDS.ResourceBinding.apiVersion, kind: 'ResourceBinding' };
const TEMPLATES = [
  { apiVersion: 'apps/v1', kind: 'Deployment' },
  { apiVersion: 'v1', kind: 'Service' },
  { apiVersion: 'v1', kind: 'ConfigMap' },
];
const MANAGER = 'karmada-controller-manager';
export const DELIVERED = 'stand-in/delivered';

/** Karmada's own CRDs, where `TEST_KARMADA_CRDS` names a folder of them. */
export function karmadaCrds() {
  const folder = process.env.TEST_KARMADA_CRDS;
  const files = folder ? fs.readdirSync(folder).filter((name) => name.endsWith('.yaml')) : [];
  return files.map((name) => parseYaml(fs.readFileSync(path.join(folder, name), 'utf8')));
}

/** Karmada's own CRDs, or else schemaless ones, whose lists are all atomic. */
export async function installKinds(hub) {
  const own = karmadaCrds();
  for (const [kind, { apiVersion, plural, namespaced }] of Object.entries(KINDS)) {
    const [group, version] = apiVersion.split('/');
    if (group === 'berth.dev') continue;
    await hub.apply(
      own.find(({ spec }) => spec.names.kind === kind) ??
        crd(group, kind, { version, plural, scope: namespaced ? 'Namespaced' : 'Cluster' }),
    );
    await until(`the kind ${kind}`, () => hub.get(pathOf({ apiVersion, kind })));
  }
}

/** As Karmada's webhook does, refuses any change of a policy's scheduler. */
async function freezeSchedulerName(hub) {
  const admission = (kind, spec) => ({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind,
    metadata: { name: 'scheduler' },
    spec,
  });
  const resourceRules = [
    {
      apiGroups: ['policy.karmada.io'],
      apiVersions: ['*'],
      operations: ['UPDATE'],
      resources: ['propagationpolicies'],
    },
  ];
  const nameIn = (which) => `${which}.spec.?schedulerName.orValue('default-scheduler')`;
  const validations = [
    { expression: `${nameIn('object')} == ${nameIn('oldObject')}`, message: 'the schedulerName should not be updated' },
  ];
  await hub.apply(admission('ValidatingAdmissionPolicy', { matchConstraints: { resourceRules }, validations }));
  await hub.apply(
    admission('ValidatingAdmissionPolicyBinding', { policyName: 'scheduler', validationActions: ['Deny'] }),
  );
}

export async function standInKarmada(hub, sent = []) {
  await installKinds(hub);
  await freezeSchedulerName(hub);
  return standInControllers(hub, sent);
}

/**
 * A stand-in for Karmada's detector and status controller. It makes a binding with no clusters
 * for each template that a policy selects, and keeps `FullyApplied` in the binding's one atomic list. It delivers
 * nothing, but for a Deployment with the label `DELIVERED` it adds to `sent` each image that a cluster would get, and
 * reports on it. An image whose name starts with `bad` never turns healthy.
 */
export function standInControllers(hub, sent) {
  const list = async (kind) => (await hub.get(pathOf(kind))).items.map((item) => ({ ...item, ...kind }));

  async function detect(template, policies, bindings) {
    const {
      apiVersion,
      kind,
      metadata: { name, namespace, uid, generation },
    } = template;
    const selects = (selector) => selector.kind === kind && (selector.name ?? name) === name;
    const policy = policies.find(
      ({ metadata, spec }) => metadata.namespace === namespace && spec.resourceSelectors.some(selects),
    );
    if (!policy) return;
    const { placement, suspension, schedulerName = 'default-scheduler' } = policy.spec;
    const resource = { apiVersion, kind, name, namespace, uid, resourceVersion: String(generation ?? 1) };
    const spec = { resource, placement, suspension, schedulerName, replicas: template.spec?.replicas };
    const binding = { ...BINDING, metadata: { namespace, name: `${name}-${kind.toLowerCase()}` }, spec };
    const stored = bindings.find((candidate) => candidate.spec.resource.uid === uid);
    const wanted = JSON.stringify(spec);
    if (stored?.metadata.annotations?.detected === wanted) return;
    // As in Karmada, a change of policy reaches its bindings one after another.
    if (stored && updatesInRound++ > 0) return;
    const annotations = { detected: wanted, 'propagationpolicy.karmada.io/name': policy.metadata.name };
    await hub.apply({ ...binding, metadata: { ...binding.metadata, annotations } }, { manager: MANAGER });
  }

  async function markApplied({ metadata, spec, status = {} }) {
    if (!spec.clusters?.length || status.conditions?.some(({ type }) => type === 'FullyApplied')) return;
    // Written once, as Karmada does: if a scheduler erases it, it does not come back.
    if (marked.has(metadata.uid)) return;
    const condition = {
      type: 'FullyApplied',
      status: 'True',
      reason: 'FullyAppliedSuccess',
      message: 'Applied.',
      lastTransitionTime: metadata.creationTimestamp,
    };
    const patch = {
      metadata: { resourceVersion: metadata.resourceVersion },
      status: { conditions: [...(status.conditions ?? []), condition] },
    };
    await hub.merge(`${pathOf({ ...BINDING, metadata })}/status?fieldManager=${MANAGER}`, patch);
    marked.add(metadata.uid);
  }

  /** A suspended cluster keeps what it has, and goes on reporting that. */
  async function deliver({ metadata, spec, status }, templates) {
    const template = templates.find((one) => one.metadata.uid === spec.resource.uid);
    if (!template?.metadata.labels?.[DELIVERED]) return;
    const { image } = template.spec.template.spec.containers[0];
    const suspended = spec.suspension?.dispatchingOnClusters?.clusterNames ?? [];
    const aggregatedStatus = (spec.clusters ?? []).flatMap(({ name: clusterName }) => {
      if (suspended.includes(clusterName))
        return status?.aggregatedStatus?.find((copy) => copy.clusterName === clusterName) ?? [];
      if (sent.findLast(([name]) => name === clusterName)?.[1] !== image) sent.push([clusterName, image]);
      const health = image.startsWith('bad') ? 'Unhealthy' : 'Healthy';
      return {
        clusterName,
        applied: true,
        health,
        status: { resourceTemplateGeneration: template.metadata.generation },
      };
    });
    if (isDeepStrictEqual(aggregatedStatus, status?.aggregatedStatus ?? [])) return;
    await hub.merge(`${pathOf({ ...BINDING, metadata })}/status?fieldManager=${MANAGER}`, {
      status: { aggregatedStatus },
    });
  }

  const marked = new Set();
  let updatesInRound = 0;
  let running = true;
  const loop = (async () => {
    for (; running; await sleep(150)) {
      updatesInRound = 0;
      const bindings = await list(BINDING);
      const policies = await list({ apiVersion: KINDS.PropagationPolicy.apiVersion, kind: 'PropagationPolicy' });
      const templates = (await Promise.all(TEMPLATES.map(list))).flat();
      const orphans = bindings.filter(
        ({ spec }) => !templates.some(({ metadata }) => metadata.uid === spec.resource.uid),
      );
      // A write that loses a race is made again in the next round.
      await Promise.allSettled([
        ...templates.map((template) => detect(template, policies, bindings)),
        ...bindings.map(markApplied),
        ...bindings.map((binding) => deliver(binding, templates)),
        ...orphans.map((binding) => hub.remove(pathOf(binding))),
      ]);
    }
  })();
  return () => {
    running = false;
    return loop;
  };
}

import { bindingsByKey, recordedClusters } from '../api/binding.ts';
import { isKind, isPropagationPolicy, isRolloutPolicy } from '../api/kinds.ts';
import { type KubeObject, keyOf, refOf, valueAt } from '../api/object.ts';
import { restartsOnChange } from '../api/ordering.ts';
import type { PropagationPolicy } from '../api/policy.ts';
import type { Problem } from '../api/problem.ts';
import type { Sourced } from '../api/repository.ts';
import type { Stored } from '../api/state.ts';
import { withValue } from '../api/values.ts';
import type { Desired, GateContext } from '../gates/types.ts';
import { NONE, remembered } from '../lib/collections.ts';
import { boundClusters } from '../plan/networking.ts';
import { withoutForeignMarks } from '../plan/render/marks.ts';
import { withConfigHash } from '../plan/render/restarts.ts';
import { karmadaRolloutProblems } from '../plan/rollouts/karmada-problems.ts';
import { controlPlaneProblems, flattened, templateOrder } from '../plan/sources/control-plane.ts';
import { namesOf } from '../plan/targets.ts';
import { controlPlaneConfinement } from '../plan/tenants/control-plane.ts';
import type { CopyStaging, PlannedBinding, Rendered } from '../plan/types.ts';
import type { Renderable } from './apply-step.ts';
import { gateDrafts } from './changes.ts';
import { draftSteps } from './drafts.ts';
import { bareBinding } from './found.ts';
import { saltOf } from './next-state.ts';
import { withKarmadasHealth } from './template-health.ts';
import type { ChangeSet, KarmadaView, Observed } from './types.ts';

/** Stands for the control plane where a cluster's name is wanted. It is part of hold ids. */
export const CONTROL_PLANE = 'the hub';
const REPLICAS = ['spec', 'replicas'];

const templates = new WeakMap<Sourced, { schedulerName?: string; planned: PlannedBinding }>();

export function forControlPlane(desired: Desired): Desired {
  return { ...desired, repository: { ...desired.repository, objects: flattened(desired.repository).objects } };
}

/** Karmada refuses any change of a policy's scheduler, so one that exists keeps its own unless Git names one. */
function schedulerOf(policy: PropagationPolicy, { schedulerName, policySchedulers }: KarmadaView): string {
  return policy.spec.schedulerName ?? policySchedulers?.get(keyOf(refOf(policy))) ?? schedulerName;
}

const confinementOn = ({ repository }: Desired, { state }: Stored) =>
  controlPlaneConfinement(repository, flattened(repository).objects, state.templates ?? NONE, CONTROL_PLANE);

export function templateProblems(desired: Desired, karmada: KarmadaView, stored: Stored): Problem[] {
  return [
    ...controlPlaneProblems(desired.repository, karmada.schedulerName, (policy) => schedulerOf(policy, karmada)),
    ...confinementOn(desired, stored).problems,
    ...karmadaRolloutProblems(desired.repository),
  ];
}

/** What the planner reads. Whoever applied a MultiClusterIngress, its status follows the control plane's copy. */
export function scheduledObjects(
  { config, objects }: Desired['repository'],
  { ingresses = [] }: KarmadaView,
): Desired['repository'] {
  const others = objects.filter(({ object }) => object.kind !== 'MultiClusterIngress');
  return { config, objects: [...others, ...ingresses.map((object) => ({ object }))] };
}

/** What rollouts make of Git's objects on the control plane. */
export interface TemplateStaging {
  /** With no sources, as `forControlPlane` gives it. */
  readonly repository: Desired['repository'];
  readonly order: GateContext['order'];
  /** By key. `kept` stays as it is, since what it should be is not known. */
  readonly copies: ReadonlyMap<string, CopyStaging | 'kept' | undefined>;
}

const KEPT: Rendered = { held: 'Its rollout has yet to reach a cluster.' };

/** Git's policies and templates go to the control plane as they would to one member, through the same gates. */
export function* decideTemplates(
  context: Omit<GateContext, 'drafts' | 'leaving'>,
  { gone }: Observed,
  karmada: KarmadaView,
  written: Desired,
  staged?: TemplateStaging,
): Generator<void, ChangeSet> {
  const { stored, now } = context;
  const desired = staged ? { ...context.desired, repository: staged.repository } : context.desired;
  const leftOut = new Set(flattened(written.repository).leftOut);
  const problems = templateProblems(written, karmada, stored).filter((problem) => !leftOut.has(problem));
  const bindings: PlannedBinding[] = [];
  for (const source of desired.repository.objects) {
    if (isKind(source.object, 'Cluster') || isRolloutPolicy(source.object)) continue;
    const planned = templateOf(source, karmada);
    // Drafts are kept by their binding, which does not show how a rollout stands.
    bindings.push(staged?.copies.has(planned.key) ? { ...planned } : planned);
    yield;
  }
  const held = new Map(
    problems.flatMap(({ resource, message }) => (resource ? [[keyOf(resource), { held: message }]] : [])),
  );
  const { whyHeld } = confinementOn(written, stored);
  for (const { key, source } of bindings) {
    const why = whyHeld(source as Sourced);
    if (why) held.set(key, { held: why });
  }
  const salt = saltOf(desired, stored);
  const render: Renderable['render'] = ({ key }) => {
    const staging = staged?.copies.get(key);
    if (staging === 'kept') return KEPT;
    const rendered = held.get(key) ?? (renderTemplate(desired.repository, key, karmada, salt) as Rendered);
    return staging ? { ...rendered, staging } : rendered;
  };
  const plan: Renderable = { bindings, render };
  const bound = bindingsByKey(stored.bindings);
  const copies = karmada.templates && new Map([[CONTROL_PLANE, withKarmadasHealth(karmada.templates, bound)]]);
  const drafts = yield* draftSteps(plan, stored.state.templates ?? [], { gone, copies }, desired, now);
  // A change to a template reaches every cluster that it is on.
  const reach: GateContext['reach'] = ({ key }) => {
    const binding = bound.get(key);
    return binding ? [...recordedClusters(binding), ...namesOf(boundClusters(binding))] : [];
  };
  const { order } = staged ?? templateOrder(written.repository);
  const before = written.previous && flattened(written.previous).objects;
  const previous: GateContext['previous'] = (key) => {
    const source = before && byKey(before).get(key);
    const rendered = source && renderTemplate({ ...desired.repository, objects: before }, key, karmada, salt);
    return rendered && 'manifest' in rendered ? { source, manifest: rendered.manifest } : undefined;
  };
  return yield* gateDrafts({ ...context, ...drafts, desired, reach, copies, order, previous }, plan);
}

const byKey = remembered(
  (objects: readonly Sourced[]) => new Map(objects.map((one) => [keyOf(refOf(one.object)), one])),
);

export function renderTemplate(
  repository: Desired['repository'],
  key: string,
  karmada: KarmadaView,
  salt?: string,
): Rendered | undefined {
  const source = byKey(repository.objects).get(key);
  const rendered = source && { manifest: templateOf(source, karmada).source?.object as KubeObject };
  if (!rendered || !restartsOnChange(source)) return rendered;
  return withConfigHash(rendered, repository.config.kinds, (other) => renderTemplate(repository, other, karmada), salt);
}

export const replicasPathOf = (template: KubeObject): readonly string[] | undefined =>
  typeof valueAt(template, REPLICAS) === 'number' ? REPLICAS : undefined;

function templateOf(source: Sourced, karmada: KarmadaView): PlannedBinding {
  const written = source.object;
  const schedulerName = isPropagationPolicy(written) ? schedulerOf(written, karmada) : undefined;
  const known = templates.get(source);
  if (known && known.schedulerName === schedulerName) return known.planned;

  const clean = withoutForeignMarks(written);
  const object = schedulerName ? withValue(clean, ['spec', 'schedulerName'], schedulerName) : clean;
  const resource = refOf(object);
  const clusters = [{ name: CONTROL_PLANE }];
  const bare = bareBinding(resource, undefined);
  const planned: PlannedBinding = {
    key: keyOf(resource),
    resource,
    policy: resource,
    source: { ...source, object },
    scheduled: true,
    reason: 'Success',
    message: '',
    cause: '',
    clusters,
    departures: [],
    replicasPath: replicasPathOf(object),
    // Git is the source of what it declares. What Argo CD or Flux manages is still left alone.
    record: { ...bare, spec: { resource, clusters, conflictResolution: 'Overwrite' } },
  };
  templates.set(source, { schedulerName, planned });
  return planned;
}

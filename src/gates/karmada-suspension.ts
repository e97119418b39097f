import { type Binding, bindingsByKey } from '../api/binding.ts';
import { describe } from '../api/object.ts';
import { isSuspendedOn, suspendedBy } from '../api/suspended.ts';
import { append, NONE, remembered } from '../lib/collections.ts';
import { boundPolicy, policyPath } from '../plan/rules.ts';
import type { Draft, Gate, GateContext, Shape, StepCheck, Wait } from './types.ts';
import { waitFor } from './types.ts';

/** A rollout whose new version is on Karmada's control plane, or about to be. Objects are named by their keys. */
export interface SuspendingRollout {
  readonly name: string;
  /** What the version changes. */
  readonly templates: readonly string[];
  readonly overrides: readonly string[];
  /** The policies that place those templates, and the clusters that they have to be suspended on. */
  readonly policies: readonly string[];
  readonly clusters: readonly string[];
  /** Another rollout, which keeps one of its override policies at an older version. */
  readonly behind?: string;
}

/** How rollouts stand on Karmada's control plane. */
export interface ControlPlaneStaging {
  readonly rollouts: readonly SuspendingRollout[];
  /** Whether the control plane has an object as it is to be now, or is rid of one that is to go. */
  readonly isInPlace: (key: string) => boolean;
  /** Whether a binding follows a policy that is not Berth's to suspend. */
  readonly isForeign: (binding: Binding) => boolean;
  /** By key, what to note on the records. */
  readonly notes: ReadonlyMap<string, Shape>;
}

/**
 * Karmada sends a changed template to every cluster that is not suspended. So first its policy is applied, then the
 * bindings show the suspension, then its override policies go, and then it does.
 */
export const karmadaSuspension: Gate = {
  steps(context) {
    const { controlPlane, delegated } = context;
    return controlPlane ? templateCheck(controlPlane, context) : delegated && moveCheck(context);
  },
  shapes: ({ controlPlane }) => controlPlane && (({ key }) => controlPlane.notes.get(key)),
};

const waitOnKarmada = (what: string): Wait => ({ ...waitFor(what), isUpdate: true, isStaged: true });

function templateCheck(staging: ControlPlaneStaging, { stored, drafts }: GateContext): StepCheck | undefined {
  const { rollouts, isInPlace, isForeign } = staging;
  if (rollouts.length === 0) return undefined;
  const bound = bindingsByKey(stored.bindings);
  const resources = new Map(drafts.map(({ key, resource }) => [key, resource]));
  const nameOf = (key: string) => describe(resources.get(key) as Draft['resource']);

  const suspensionWait = remembered(({ templates, policies, clusters }: SuspendingRollout): Wait | false => {
    const unapplied = policies.find((key) => !isInPlace(key));
    if (unapplied) return waitOnKarmada(`${nameOf(unapplied)} to be suspended`);
    const lagging = templates
      .flatMap((key) => bound.get(key) ?? [])
      .filter((binding) => boundPolicy(binding).kind.endsWith('PropagationPolicy'))
      .find((binding) => !clusters.every((name) => isSuspendedOn(binding, name)));
    if (!lagging) return false;
    const [what, policy] = [describe(lagging.spec.resource), describe(boundPolicy(lagging))];
    const problem = `${what} cannot be rolled out in stages, since Karmada places it by ${policy}, which is not in Git. Move that policy to Git.`;
    return { ...waitOnKarmada(`Karmada to suspend ${what}`), ...(isForeign(lagging) && { problem }) };
  });
  // A template's generation then vouches for its overrides too.
  const overrideWait = remembered(({ overrides, behind }: SuspendingRollout): Wait | false => {
    if (behind) return waitOnKarmada(`the rollout ${behind}, which keeps an older override policy`);
    const unapplied = overrides.find((key) => !isInPlace(key));
    return unapplied !== undefined && waitOnKarmada(`the change of ${nameOf(unapplied)}`);
  });

  const waits = new Map<string, (() => Wait | false)[]>();
  for (const rollout of rollouts) {
    for (const key of rollout.overrides) append(waits, key, () => suspensionWait(rollout));
    for (const key of rollout.templates) append(waits, key, () => suspensionWait(rollout) || overrideWait(rollout));
  }
  return (_step, { key }) =>
    waits.has(key) && !isInPlace(key)
      ? (waits.get(key) ?? NONE).map((wait) => wait() || undefined).find(Boolean)
      : undefined;
}

/** Karmada deletes a copy at once, but would not start its replacement on a cluster that a rollout has suspended. */
function moveCheck({ stored: { state }, desired }: GateContext): StepCheck | undefined {
  if (!state.rollouts || desired.skipsStages) return undefined;
  const suspended = new Map(
    state.templates?.flatMap((record) => {
      const names = [...suspendedBy(record).values()].flat();
      return names.length > 0 ? [[policyPath(record.spec.resource), names] as const] : [];
    }),
  );
  if (suspended.size === 0) return undefined;
  return ({ verb }, { earlier, growing }) => {
    if (verb === 'apply' || verb === 'release' || !earlier) return undefined;
    const names = suspended.get(policyPath(boundPolicy(earlier)));
    const cluster = growing.find((name) => names?.includes(name));
    return cluster === undefined ? undefined : waitFor(`a rollout to reach ${cluster}`);
  };
}

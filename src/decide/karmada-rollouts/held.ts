import type { Binding } from '../../api/binding.ts';
import type { KubeObject } from '../../api/object.ts';
import { valueAt } from '../../api/object.ts';
import type { Sourced } from '../../api/repository.ts';
import type { VersionedObject } from '../../api/rollout-record.ts';
import type { Rollout } from '../../gates/rollout/types.ts';
import type { Desired } from '../../gates/types.ts';
import { defined, remembered } from '../../lib/collections.ts';
import { itemOf } from '../../plan/item.ts';
import { Memo } from '../../plan/memo.ts';
import { atRecordedCount } from '../../plan/rollouts/retained.ts';
import { keyOfSourced } from '../../plan/rollouts/suspendable.ts';
import { sourcedOf } from '../../plan/rollouts/version.ts';
import type { CopyStaging } from '../../plan/types.ts';
import { withCountOf } from '../apply-step.ts';
import { CONTROL_PLANE, type TemplateStaging } from '../karmada.ts';
import { stagedCopy } from '../rollouts/copy.ts';
import { heldOverrides, withNarrowed } from './overrides.ts';
import { keysIn, retainedIn } from './versions.ts';

/** What the control plane is to hold. It has one template for a name: the newest that any cluster has been given. */
export interface HeldVersions {
  /** Git's objects, with those of older versions in their place. */
  readonly repository: Desired['repository'];
  readonly staging: TemplateStaging['copies'];
  /** By the key of an override policy that is older than Git's, the rollout that keeps it so. */
  readonly olderOverrides: ReadonlyMap<string, string>;
}

export interface HeldInput {
  readonly repository: Desired['repository'];
  /** By key, Karmada's bindings and the records of what has been applied. */
  readonly bound: ReadonlyMap<string, Binding>;
  readonly applied: ReadonlyMap<string, Binding>;
}

const repositories = remembered((_: Desired['repository']) => new Memo<Desired['repository']>());
const olderSources = remembered((_: KubeObject) => new Memo<Sourced>());

export function heldVersions(rollouts: readonly Rollout[], { repository, bound, applied }: HeldInput): HeldVersions {
  const { kinds } = repository.config;
  const staging = new Map<string, CopyStaging | 'kept' | undefined>();
  const replaced = new Map<string, Sourced | undefined>();
  // At Git's count, which is no part of a version.
  const older = (key: string, versioned: VersionedObject, { unit }: Rollout): Sourced => {
    const [current, binding, old] = [unit.members.get(key), bound.get(key), sourcedOf(versioned, unit.source)];
    if (!current) return binding ? atRecordedCount(old, binding, kinds) : old;
    const { replicasPath } = itemOf(current, kinds);
    const isCounted = replicasPath && valueAt(current.object, replicasPath) !== valueAt(old.object, replicasPath);
    const object = isCounted ? withCountOf(current.object, old.object, replicasPath) : old.object;
    const { file, line } = current;
    return olderSources(object).for([old, file, line], () => defined({ ...old, object, file, line, isOld: undefined }));
  };

  for (const rollout of rollouts) {
    const keys = keysIn(rollout);
    // Like a Job that runs ahead of its stage, each template is at the newest version that is out.
    const ahead = { ...rollout, early: keys };
    for (const key of keys) {
      const copy = stagedCopy(ahead, key, CONTROL_PLANE, applied.has(key), kinds);
      const isInGit = rollout.unit.members.has(key);
      const retained = applied.has(key) ? retainedIn(rollout, key) : undefined;
      if (copy.is === 'older') replaced.set(key, older(key, copy.versioned, rollout));
      else if (retained) replaced.set(key, older(key, retained, rollout));
      else if (copy.is === 'absent' && isInGit) replaced.set(key, undefined);
      if (retained) staging.set(key, { isBehind: true, isReturn: true });
      else if (copy.is !== 'absent') staging.set(key, copy.is === 'kept' ? 'kept' : copy.staging);
    }
  }

  const overrides = heldOverrides(rollouts, repository);
  for (const [key, { sourced }] of overrides.older) replaced.set(key, sourced);
  const olderOverrides = new Map(Array.from(overrides.older, ([key, { keptBy }]) => [key, keptBy]));
  if (replaced.size + overrides.unwanted.size === 0) return { repository, staging, olderOverrides };
  // Much is cached by the repository, so the same choices have to give the very same one.
  const choices = [...replaced, ...overrides.unwanted].flat(2);
  const held = repositories(repository).for(choices, () => {
    const others = repository.objects.filter((one) => !replaced.has(keyOfSourced(one)));
    const objects = [...others, ...[...replaced.values()].flatMap((one) => one ?? [])];
    return { ...repository, objects: withNarrowed(objects, overrides.unwanted) };
  });
  return { repository: held, staging, olderOverrides };
}

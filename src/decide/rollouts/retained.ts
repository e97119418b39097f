import type { Binding } from '../../api/binding.ts';
import { bindingsByKey } from '../../api/binding.ts';
import type { Config } from '../../api/config.ts';
import { compareText } from '../../api/object.ts';
import type { Sourced } from '../../api/repository.ts';
import { append } from '../../lib/collections.ts';
import { idIn } from '../../plan/item.ts';
import type { Retained } from '../../plan/rollouts/retained.ts';
import { atRecordedCount } from '../../plan/rollouts/retained.ts';
import { sourcedOf, usesOf } from '../../plan/rollouts/version.ts';
import type { Begun } from './begin.ts';

/** What the planner has to place beside Git's objects, for the clusters that have an older version. */
export function retainedBy(
  rollouts: readonly Begun[],
  bindings: readonly Binding[],
  { kinds }: Config,
): Retained | undefined {
  const unsettled = rollouts.filter(({ versions }) => versions.size > 1);
  if (unsettled.length === 0) return undefined;
  const stored = bindingsByKey(bindings);
  const objects = new Map<string, Sourced>();
  const uses = new Map<string, string[]>();
  for (const { unit, record, versions } of unsettled) {
    const older = [...versions.values()]
      .filter(({ id }) => id !== record.target)
      .sort((a, b) => compareText(a.id, b.id));
    for (const [key, versioned] of older.flatMap((version) => Object.entries(version.objects))) {
      const [id, binding] = [idIn(unit.source, key), stored.get(key)];
      for (const used of usesOf(versioned, kinds)) append(uses, id, used);
      if (binding && !unit.members.has(key))
        objects.set(id, atRecordedCount(sourcedOf(versioned, unit.source), binding, kinds));
    }
  }
  return { objects: [...objects.values()], uses };
}

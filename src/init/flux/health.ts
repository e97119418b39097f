import { isDeepStrictEqual } from 'node:util';
import { type Config, healthExpressionsSchema } from '../../api/config.ts';
import { formatFault, textAt } from '../../api/fault.ts';
import { describe, type KubeObject, refOf } from '../../api/object.ts';
import { typeOf } from '../../api/workloads.ts';
import { expressionFaults } from '../../source/check/health.ts';
import { typeFaults } from '../../source/check/identity.ts';
import { listAt, mapAt } from '../fields.ts';
import type { Inventory } from '../inventory.ts';

const FIELD = 'healthCheckExprs';

/** The Kustomizations' healthCheckExprs, as entries of `kinds`. Berth has one rule for a kind, so the first stays. */
export async function healthKinds(
  { notCarried, toCheck }: Inventory,
  kustomizations: readonly KubeObject[],
): Promise<Config['kinds']> {
  const kinds = new Map<string, Config['kinds'][number]>();
  for (const kustomization of kustomizations) {
    for (const check of listAt(kustomization, 'spec', FIELD)) {
      const [apiVersion, kind] = [textAt(check, 'apiVersion'), textAt(check, 'kind')];
      const subject = `${describe(refOf(kustomization))} (${kind || apiVersion})`;
      const { current, inProgress, failed } = mapAt(check);
      const written = { current, inProgress: inProgress || undefined, failed: failed || undefined };
      const health = healthExpressionsSchema.safeParse(written).data;
      if (!kind || !health) {
        notCarried.add(`${FIELD}: an entry needs one kind, and a current expression.`, subject);
        continue;
      }
      const [fault] = [...typeFaults(apiVersion, kind), ...(await expressionFaults(health))];
      const earlier = kinds.get(typeOf({ apiVersion, kind }));
      if (fault) notCarried.add(`${FIELD}: ${formatFault(fault)}`, subject);
      else if (!earlier) kinds.set(typeOf({ apiVersion, kind }), { apiVersion, kind, health });
      else if (!isDeepStrictEqual(earlier.health, health)) {
        notCarried.add(`${FIELD}: an earlier Kustomization has other expressions for this kind.`, subject);
      }
    }
  }
  if (kinds.size > 0) {
    const names = [...kinds.values()].map(({ kind }) => kind);
    toCheck.add(`The ${FIELD} for these kinds are now under kinds, and hold for every source.`, ...names);
  }
  return [...kinds.values()];
}

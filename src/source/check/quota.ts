import { cannotBe, each, type Fault, quoted } from '../../api/fault.ts';
import { amountOf } from '../../api/quantity.ts';
import {
  containerResourceOf,
  type FederatedResourceQuota,
  OBJECT_COUNTS,
  STANDARD_QUOTA_NAMES,
  usageKeyOf,
} from '../../api/quota.ts';
import { didYouMean } from '../../api/suggest.ts';
import type { Path } from '../../api/yaml/syntax.ts';
import { sumOf } from '../../lib/collections.ts';
import { quantityText, toUnits } from '../../plan/requests.ts';
import { DNS_SUBDOMAIN, nameFaults } from './identity.ts';
import { quantityFaults } from './workload.ts';

const HUGE_PAGES = /^(requests\.)?hugepages-\d+[KMGT]i?$/;
const WITH_DOMAIN = /^(?=[^/]{1,253}\/.{1,63}$)[a-z\d]([a-z\d.-]*[a-z\d])?\/[A-Za-z\d]([\w.-]*[A-Za-z\d])?$/;

/** What Karmada's webhook refuses, and a cluster that is named twice, of which it would take the first. */
export function* quotaFaults(quota: FederatedResourceQuota): Generator<Fault> {
  const amounts = [...each(quota, 'spec.overall.*'), ...each(quota, 'spec.staticAssignments.*.hard.*')];
  const faults = amounts.flatMap(([value, path]) => amountFaults(value, path));
  if (faults.length > 0) return yield* faults;
  const { overall, staticAssignments = [] } = quota.spec;
  const seen = new Set<string>();
  for (const [index, { clusterName, hard }] of staticAssignments.entries()) {
    const at = (...path: Path) => ['spec', 'staticAssignments', index, ...path];
    yield* nameFaults(clusterName, at('clusterName'), DNS_SUBDOMAIN);
    if (seen.has(clusterName)) {
      yield { path: at('clusterName'), text: `repeats ${quoted(clusterName)}. Give each cluster one assignment.` };
    }
    seen.add(clusterName);
    for (const name of Object.keys(hard).filter((one) => !Object.hasOwn(overall, one))) {
      yield { path: at('hard', name), text: 'is not in spec.overall. Add it there, under the same name.' };
    }
  }
  for (const [name, limit] of Object.entries(overall)) {
    const resource = containerResourceOf(name);
    const assigned = sumOf(staticAssignments, ({ hard }) => toUnits(resource, hard[name] ?? 0));
    if (assigned <= toUnits(resource, limit)) continue;
    const text = `is ${limit}, but the static assignments add up to ${quantityText(resource, assigned)}.`;
    yield { path: ['spec', 'overall', name], text };
  }
}

function amountFaults(value: unknown, path: Path): Fault[] {
  const name = String(path.at(-1));
  if (!STANDARD_QUOTA_NAMES.includes(name) && !HUGE_PAGES.test(name) && !WITH_DOMAIN.test(name)) {
    const advice =
      didYouMean(name, STANDARD_QUOTA_NAMES) || ' Write one such as cpu, limits.memory or requests.nvidia.com/gpu.';
    return [{ path, text: `is not a resource that a quota can limit.${advice}` }];
  }
  const faults = quantityFaults([[value, path]]);
  const isCount = OBJECT_COUNTS.includes(name) || name.startsWith('count/') || (name.includes('/') && usageKeyOf(name));
  if (faults.length > 0 || !isCount || Number.isInteger(amountOf(value))) return faults;
  return [cannotBe(path, value, 'Write a whole number.')];
}

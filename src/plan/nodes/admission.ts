import type { LimitRangeFacts, RuntimeFacts } from '../../api/node-shapes.ts';
import { amountOf } from '../../api/quantity.ts';
import { type Demand, quantityText } from '../requests.ts';
import { type ContainerSize, type PodNeeds, type ResourceUnits, type Stated, unitsIn } from './pod.ts';

/** A pod as one cluster's API server would store it. */
export interface AdmittedPod extends PodNeeds, Stated {
  /** What it takes of a node, the place of one pod included. */
  readonly demand: Demand;
  /** Why the server would not create it. Finishes a sentence that begins with the cluster's name. */
  readonly refusal?: { readonly rule: string; readonly why: string };
}

/** Applies the namespace's LimitRanges and the pod's RuntimeClass. */
export function admit(
  written: PodNeeds,
  limitRanges: readonly LimitRangeFacts[],
  runtime: RuntimeFacts | undefined,
): AdmittedPod {
  const perContainer = limitRanges.flatMap(({ limits }) => limits.filter(({ type }) => type === 'Container'));
  const defaults = (field: 'default' | 'defaultRequest'): ResourceUnits =>
    Object.assign({}, ...perContainer.toReversed().map((limit) => unitsIn(limit[field])));
  const containers = written.containers.map(({ role, requests, limits }) => ({
    role,
    requests: { ...defaults('defaultRequest'), ...requests },
    limits: { ...defaults('default'), ...limits },
  }));
  const { podLevel } = written;
  const own: Stated = {
    // A limit of the pod stands in for a request only where no container has one.
    requests: { ...podLevel.limits, ...peakOf(containers, 'requests'), ...podLevel.requests },
    limits: { ...peakOf(containers, 'limits'), ...podLevel.limits },
  };
  const overhead = runtime?.overhead ? unitsIn(runtime.overhead) : written.overhead;
  const [requests, limits] = [{ ...own.requests }, { ...own.limits }];
  for (const [resource, units] of Object.entries(overhead)) {
    requests[resource] = (requests[resource] ?? 0) + units;
    if (limits[resource]) limits[resource] += units;
  }
  const [refusal] = limitRanges.flatMap((range) => {
    const breach = breachOf(range, containers, own);
    return breach ? { rule: 'LimitRange', why: `has the LimitRange ${range.name}, under which ${breach}` } : [];
  });
  return {
    ...written,
    containers,
    nodeSelector: { ...runtime?.nodeSelector, ...written.nodeSelector },
    tolerations: [...written.tolerations, ...(runtime?.tolerations ?? [])],
    requests,
    limits,
    demand: Object.entries({ ...requests, pods: 1 }).filter(([, units]) => units > 0),
    refusal,
  };
}

/** The most that runs at once. An init container runs beside the sidecars that started before it. */
function peakOf(containers: readonly ContainerSize[], field: keyof Stated): ResourceUnits {
  const [running, peak] = [new Map<string, number>(), new Map<string, number>()];
  for (const container of containers) {
    for (const [resource, units] of Object.entries(container[field])) {
      const together = (running.get(resource) ?? 0) + units;
      if (container.role !== 'init') running.set(resource, together);
      peak.set(resource, Math.max(peak.get(resource) ?? 0, together));
    }
  }
  return Object.fromEntries(peak);
}

function breachOf({ limits }: LimitRangeFacts, containers: readonly Stated[], pod: Stated): string | undefined {
  for (const limit of limits) {
    const subjects = limit.type === 'Container' ? containers : limit.type === 'Pod' ? [pod] : [];
    for (const subject of subjects) {
      const [breach] = breaches(limit, subject);
      if (breach) return `a ${limit.type.toLowerCase()} ${breach}`;
    }
  }
  return undefined;
}

function* breaches(limit: LimitRangeFacts['limits'][number], { requests, limits }: Stated): Generator<string> {
  for (const [resource, units] of Object.entries(unitsIn(limit.default))) {
    if (limits[resource] === units && (requests[resource] ?? 0) > units) {
      yield `would request more ${resource} than its default limit of ${quantityText(resource, units)}`;
    }
  }
  for (const [resource, units] of Object.entries(unitsIn(limit.min))) {
    if (Math.min(requests[resource] ?? -1, limits[resource] ?? Infinity) < units) {
      yield `has to request at least ${resource} ${quantityText(resource, units)}`;
    }
  }
  for (const [resource, units] of Object.entries(unitsIn(limit.max))) {
    if (Math.max(limits[resource] ?? Infinity, requests[resource] ?? 0) > units) {
      yield `needs a limit of at most ${resource} ${quantityText(resource, units)}`;
    }
  }
  for (const [resource, ratio] of Object.entries(limit.maxLimitRequestRatio ?? {})) {
    const [request, most] = [requests[resource], limits[resource]];
    if (!request || !most || most / request > amountOf(ratio)) {
      yield `needs a limit of ${resource} of at most ${ratio} times its request`;
    }
  }
}

import type { QuotaFacts } from '../../api/node-shapes.ts';
import { toUnits } from '../requests.ts';
import type { AdmittedPod } from './admission.ts';
import type { Stated } from './pod.ts';

const BARE = /^(cpu|memory|ephemeral-storage|hugepages-.+)$/;
const COMPUTE = ['cpu', 'memory'];

/** What one entry of a quota counts. */
export interface QuotaMeter {
  readonly field: keyof Stated | 'count';
  readonly resource: string;
}

/** Undefined for an entry that pods do not draw on. */
export function meterOf(entry: string): QuotaMeter | undefined {
  if (entry === 'pods' || entry === 'count/pods') return { field: 'count', resource: 'pods' };
  if (BARE.test(entry)) return { field: 'requests', resource: entry };
  const [, field, resource] = /^(requests|limits)\.(.+)$/.exec(entry) ?? [];
  return resource && resource !== 'storage' ? { field: field as keyof Stated, resource } : undefined;
}

/** One entry of a ResourceQuota. */
export interface Allowance extends QuotaMeter {
  readonly quota: QuotaFacts;
  readonly entry: string;
  readonly hard: number;
  readonly free: number;
}

export function allowancesOf(quota: QuotaFacts): Allowance[] {
  return Object.entries(quota.hard).flatMap(([entry, amount]) => {
    const meter = meterOf(entry);
    if (!meter) return [];
    const hard = toUnits(meter.resource, amount);
    return { ...meter, quota, entry, hard, free: hard - toUnits(meter.resource, quota.used?.[entry] ?? 0) };
  });
}

/** What one pod takes. Infinite where the quota admits no pod that leaves the figure out. */
export function drawOn({ quota, field, resource }: Allowance, pod: AdmittedPod): number {
  if (!(quota.scopes ?? []).every((scope) => isInScope(scope, pod))) return 0;
  if (field === 'count') return 1;
  const hasOwn = Object.keys({ ...pod.podLevel.requests, ...pod.podLevel.limits }).length > 0;
  const isUnstated = COMPUTE.includes(resource) && !hasOwn && pod.containers.some((one) => !(resource in one[field]));
  return isUnstated ? Infinity : (pod[field][resource] ?? 0);
}

function isInScope({ scopeName, operator, values }: NonNullable<QuotaFacts['scopes']>[number], pod: AdmittedPod) {
  const asks = ({ requests, limits }: Stated) => COMPUTE.some((resource) => requests[resource] || limits[resource]);
  if (scopeName.endsWith('Terminating')) return pod.hasDeadline === (scopeName === 'Terminating');
  if (scopeName.endsWith('BestEffort')) {
    return [pod.podLevel, ...pod.containers].some(asks) === (scopeName === 'NotBestEffort');
  }
  if (scopeName === 'CrossNamespacePodAffinity') return pod.crossesNamespaces;
  if (scopeName !== 'PriorityClass') return false;
  const found = pod.priorityClass !== '' && (!operator.endsWith('In') || !!values?.includes(pod.priorityClass));
  return found === (operator === 'In' || operator === 'Exists');
}

import { groupOf, type KubeObject, type ResourceRef, valueAt } from '../api/object.ts';
import { isCrd, isReleased } from '../api/roles.ts';
import type { Discovery } from '../kube/discovery.ts';
import { groupBy, sortedSet } from '../lib/collections.ts';
import type { Examination } from './diagnosis.ts';
import { FOLLOW, type NeededRight } from './rights.ts';

/** One object that a server would get. */
export interface DeliveredObject {
  readonly resource: ResourceRef;
  readonly manifest?: KubeObject;
  readonly onRemoval?: string;
  /** A tenant's account, that it is written as. */
  readonly serviceAccount?: string;
}

export interface DeliveredKind {
  readonly resource: NeededRight['resource'];
  readonly objects: readonly DeliveredObject[];
}

export const userOf = (namespace: string | undefined, account: string): string =>
  `system:serviceaccount:${namespace}:${account}`;

/** The objects by kind. A kind that the server lacks, and gets no CRD for, is noted and left out. */
export async function servedKinds(
  examination: Examination,
  discovery: Discovery,
  objects: readonly DeliveredObject[],
): Promise<DeliveredKind[]> {
  const coming = new Map(
    objects.flatMap(({ resource, manifest }) => {
      const at = (...path: string[]) => String(valueAt(manifest, ['spec', ...path]));
      return isCrd(resource) ? [[`${at('group')} ${at('names', 'kind')}`, at('names', 'plural')]] : [];
    }),
  );
  const kinds: DeliveredKind[] = [];
  for (const same of groupBy(objects, ({ resource }) => `${resource.apiVersion} ${resource.kind}`).values()) {
    const { apiVersion, kind } = same[0].resource;
    const plural = (await discovery.find({ apiVersion, kind }))?.plural ?? coming.get(`${groupOf(apiVersion)} ${kind}`);
    if (plural) kinds.push({ resource: { apiVersion, plural }, objects: same });
    else {
      const remedy = 'Install its CRD there, deliver the CRD from Git, or use a version that the server has.';
      examination.fault('error', `It has no kind ${kind} in ${apiVersion}, and would get one.`, remedy);
    }
  }
  return kinds;
}

/** What it takes to apply a kind's objects, to follow them and to remove them. */
export function deliveryRights({ resource, objects }: DeliveredKind): NeededRight[] {
  const byWriter = groupBy(objects, ({ resource, serviceAccount }) => `${resource.namespace} ${serviceAccount}`);
  const writing = [...byWriter.values()].flatMap((same): NeededRight[] => {
    const [{ serviceAccount, resource: first }] = same;
    const right = { resource, namespace: first.namespace, loss: 'they cannot be delivered or removed' };
    const isDeleted = same.some((one) => !isReleased(one.resource, one.onRemoval, false));
    const verbs = ['create', 'patch', ...(isDeleted ? ['delete'] : [])];
    // Berth reads with its own rights, whoever it writes as.
    return [
      { ...right, verbs: ['get'] },
      { ...right, verbs, user: serviceAccount && userOf(first.namespace, serviceAccount) },
    ];
  });
  const loss = 'it sees their drift and health only at a resync';
  return [...writing, { resource, verbs: FOLLOW, loss, seriousness: 'warning' }];
}

export const namespacesOf = (objects: readonly Pick<DeliveredObject, 'resource'>[]): string[] =>
  sortedSet(objects.flatMap(({ resource }) => resource.namespace ?? []));

import type { Cluster, ClusterSpec, ClusterStatus, Taint } from '../../api/cluster.ts';
import { KINDS } from '../../api/kinds.ts';
import { canonicalJson } from '../../api/object.ts';
import { DECLARED_ANNOTATION, type Declared } from '../../api/stored.ts';
import { without } from '../../api/values.ts';
import { defined } from '../../lib/collections.ts';

/** Lists a planned Cluster's status fields that came from Git, so that a saved plan's are not taken for live ones. */
const DECLARED_STATUS_ANNOTATION = 'berth.dev/declared-status';

const unlessEmpty = <T extends object>(map: T): T | undefined => (Object.keys(map).length > 0 ? map : undefined);
const gitAnnotations = (git: Cluster | undefined) =>
  without(git?.metadata.annotations, [DECLARED_ANNOTATION, DECLARED_STATUS_ANNOTATION]);

/** `zone` and `zones` are two spellings of one field. */
function specFields(spec: ClusterSpec | undefined): string[] {
  const fields = Object.keys(without(spec, ['taints', 'zone', 'zones']));
  return spec?.zone || spec?.zones ? [...fields, 'zone', 'zones'].sort() : fields.sort();
}

/** Git's declaration over what others wrote on the live object. Its taints are still the live ones. */
export function overlay(name: string, git: Cluster | undefined, live: Cluster | undefined, before: Declared): Cluster {
  const dropped = git && before.git;
  const { status, fromGit } = statusOf(git, live);
  const annotations = {
    ...without(live?.metadata.annotations, [DECLARED_STATUS_ANNOTATION, ...(dropped?.annotations ?? [])]),
    ...gitAnnotations(git),
    ...(fromGit.length > 0 && { [DECLARED_STATUS_ANNOTATION]: fromGit.join(',') }),
  };
  const labels = { ...without(live?.metadata.labels, dropped?.labels), ...git?.metadata.labels };
  const spec = {
    ...without(live?.spec, [...(dropped?.spec ?? []), ...specFields(git?.spec)]),
    ...without(git?.spec, ['taints']),
  };
  return {
    apiVersion: KINDS.Cluster.apiVersion,
    kind: 'Cluster',
    metadata: defined({ ...live?.metadata, name, labels: unlessEmpty(labels), annotations: unlessEmpty(annotations) }),
    spec: git ? { syncMode: 'Push', ...spec } : spec,
    status,
  };
}

function statusOf(git: Cluster | undefined, live: Cluster | undefined): { status: ClusterStatus; fromGit: string[] } {
  const reported = without(live?.status, live?.metadata.annotations?.[DECLARED_STATUS_ANNOTATION]?.split(','));
  const { resourceSummary, kubernetesVersion, apiEnablements, conditions } = git?.status ?? {};
  const fallback = defined({
    resourceSummary: unlessEmpty(reported.resourceSummary?.allocatable ?? {}) ? undefined : resourceSummary,
    kubernetesVersion: reported.kubernetesVersion ? undefined : kubernetesVersion,
    apiEnablements: reported.apiEnablements?.length ? undefined : apiEnablements,
    conditions: reported.conditions?.length ? undefined : conditions,
  });
  return { status: { ...reported, ...fallback }, fromGit: Object.keys(fallback) };
}

export function hasDeclaredCapacity({ metadata }: Cluster): boolean {
  return metadata.annotations?.[DECLARED_STATUS_ANNOTATION]?.includes('resourceSummary') ?? false;
}

/** What Berth applies to the hub, if anything. */
export function declare(
  merged: Cluster,
  git: Cluster | undefined,
  taints: Taint[],
  ownTaints: Declared['taints'],
  forKarmada: boolean,
): Cluster | undefined {
  if (!git && !ownTaints) return undefined;
  const { labels } = git?.metadata ?? {};
  const annotations = gitAnnotations(git);
  const names = (map: object = {}) => Object.keys(map).sort();
  const declared: Declared = {
    git: git && { labels: names(labels), annotations: names(annotations), spec: specFields(git.spec) },
    taints: ownTaints,
  };
  const spec: ClusterSpec = {
    ...git?.spec,
    syncMode: git && merged.spec?.syncMode,
    taints: ownTaints || taints.length > 0 ? taints : undefined,
  };
  // Karmada stores `zone` as `zones`, so the short form would never compare equal to what it stores.
  const zones =
    forKarmada && spec.zone ? { zone: undefined, zones: spec.zones?.length ? spec.zones : [spec.zone] } : {};
  return {
    apiVersion: merged.apiVersion,
    kind: merged.kind,
    metadata: defined({
      name: merged.metadata.name,
      labels,
      annotations: { ...annotations, [DECLARED_ANNOTATION]: canonicalJson(declared) },
    }),
    spec: defined({ ...spec, ...zones }),
  };
}

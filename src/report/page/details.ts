import type { Binding, CopyStatus } from '../../api/binding.ts';
import { keyOf } from '../../api/object.ts';
import { sourceOf, storedParts } from '../../api/parts.ts';
import type { Sourced } from '../../api/repository.ts';
import { unreadIn } from '../../api/tenancy.ts';
import type { Work } from '../../decide/types.ts';
import { obtain } from '../../lib/collections.ts';
import type { Redactor } from '../../lib/redact.ts';
import { explain } from '../../plan/explain.ts';
import { keyAndSourceOf } from '../../plan/item.ts';
import { bindingsBySource } from '../../plan/sources/parts.ts';
import { type Block, type Columns, code, paragraph, section, table } from '../document.ts';
import { redactedExplanation } from '../explain.ts';
import { copyState, liveShare, stateText, troubleOf } from '../health.ts';
import { redactorFor } from '../outcome.ts';
import { membershipOf, membershipSection, rolloutNamesOf } from '../staged.ts';
import type { Report } from '../types.ts';
import { versionsSection } from './versions.ts';
import { whyBlocks } from './why.ts';

/** What a click on an object shows, by its id: why it is where it is, and how each copy is doing. */
export function detailsOf(
  plan: Report['plan'],
  most: number,
  report: Report | undefined,
  redactor: Redactor = redactorOf(plan),
): (id: string) => Block[] {
  const cleaned = new Map<string, string>();
  const clean = (text: string) => obtain(cleaned, text, () => redactor.text(text));
  const rollouts = report?.state.rollouts ?? [];
  return (id) => {
    const [key, source] = keyAndSourceOf(id);
    const why = explain(plan, key, source);
    const stored = report?.live.bindings.find(({ spec }) => keyOf(spec.resource) === key);
    const binding = stored && storedParts(stored).find((part) => sourceOf(part) === source);
    const works = report?.changes.bindings.findLast((change) => change.key === key)?.works ?? [];
    return [
      ...copiesSection(binding, works, most),
      ...versionsSection(binding, works, rollouts, clean, most),
      ...membershipSection(membershipOf(binding, rollouts)),
      ...section(
        'Placement',
        why ? whyBlocks(redactedExplanation(why, clean), most) : paragraph(whyUnplanned(binding, report)),
      ),
    ];
  };
}

function whyUnplanned(binding: Binding | undefined, report: Report | undefined): string {
  const source = sourceOf(binding) ?? '';
  if (report && unreadIn(report).includes(source))
    return `It stays as it is until a commit of the source ${source} has been read.`;
  if (binding?.spec.gracefulEvictionTasks?.length) return 'It is no longer in the plan.';
  return rolloutNamesOf(binding).length > 0
    ? 'It is no longer in Git, and stays where an older version needs it.'
    : 'Berth does not place it.';
}

const redactors = new WeakMap<object, Redactor>();

/** An open page asks again and again, and the plan seldom changes. */
const redactorOf = (plan: Report['plan']) =>
  obtain(redactors, plan.bindings, () => redactorFor({ objects: objectsIn(plan) }));

function objectsIn({ bindings, clusters }: Report['plan']): Sourced[] {
  return [
    ...bindingsBySource({ bindings }).flatMap(({ source }) => source ?? []),
    ...clusters.map(({ cluster }) => ({ object: cluster })),
  ];
}

const COPY_COLUMNS: Columns<CopyStatus> = {
  Cluster: ({ clusterName }) => code(clusterName),
  State: (copy) => stateText(copyState(copy)),
  Ready: ({ status }) => (status?.replicas === undefined ? '' : `${status.readyReplicas ?? 0} of ${status.replicas}`),
  Message: (copy) => troubleOf(copy) || liveShare(copy),
};

function copiesSection(binding: Binding | undefined, works: readonly Work[], most: number): Block[] {
  const isFine = (copy: CopyStatus) => Number(copyState(copy).tone !== 'bad');
  const troubledFirst = (binding?.status?.aggregatedStatus ?? []).toSorted((a, b) => isFine(a) - isFine(b));
  const copies = table('copy', troubledFirst, COPY_COLUMNS, most);
  const holds = new Map(works.map(({ cluster, waits }) => [cluster, waits?.find(({ hold }) => hold)?.hold?.id]));
  const leaving = table('cluster', binding?.spec.gracefulEvictionTasks ?? [], {
    Cluster: ({ fromCluster }) => code(fromCluster),
    Why: ({ message, reason }) => message ?? reason,
    'Held by': ({ fromCluster }) => (holds.get(fromCluster) ? code(holds.get(fromCluster) as string) : ''),
  });
  return [...section('On the clusters', copies), ...section('To be removed', leaving)];
}

import type { Binding, CopyStatus } from '../../api/binding.ts';
import { sourceOf } from '../../api/parts.ts';
import type { Sourced } from '../../api/repository.ts';
import type { RolloutRecord } from '../../api/rollout-record.ts';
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
import { htmlPieces } from './html.ts';
import { whyBlocks } from './why.ts';

/** What a click on an object shows, by its id: why it is where it is, and how each copy is doing. */
export function detailsOf(
  plan: Report['plan'],
  stored: ReadonlyMap<string, Binding>,
  most: number,
  { rollouts, unread }: { rollouts?: readonly RolloutRecord[]; unread?: readonly string[] },
  redactor: Redactor = redactorFor({ objects: objectsIn(plan) }),
): (key: string) => string[] {
  const cleaned = new Map<string, string>();
  const clean = (text: string) => obtain(cleaned, text, () => redactor.text(text));
  return (id) => {
    const [why, binding] = [explain(plan, ...keyAndSourceOf(id)), stored.get(id)];
    const unplanned = binding?.spec.gracefulEvictionTasks?.length
      ? 'It is no longer in the plan.'
      : rolloutNamesOf(binding).length > 0
        ? 'It is no longer in Git, and stays where an older version needs it.'
        : 'Berth does not place it.';
    const source = sourceOf(binding) ?? '';
    const kept = unread?.includes(source) && `It stays as it is until a commit of the source ${source} has been read.`;
    return htmlPieces([
      ...(why ? whyBlocks(redactedExplanation(why, clean), most) : [paragraph(kept || unplanned)]),
      ...membershipSection(membershipOf(binding, rollouts)),
      ...copiesSection(binding, most),
    ]);
  };
}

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

function copiesSection(binding: Binding | undefined, most: number): Block[] {
  const isFine = (copy: CopyStatus) => Number(copyState(copy).tone !== 'bad');
  const troubledFirst = (binding?.status?.aggregatedStatus ?? []).toSorted((a, b) => isFine(a) - isFine(b));
  const copies = table('copy', troubledFirst, COPY_COLUMNS, most);
  const leaving = table('cluster', binding?.spec.gracefulEvictionTasks ?? [], {
    Cluster: ({ fromCluster }) => code(fromCluster),
    Why: ({ message, reason }) => message ?? reason,
  });
  return [...section('On the clusters', copies), ...section('Leaving', leaving)];
}

import type { Config } from '../api/config.ts';
import { karmadaKindOf } from '../api/kinds.ts';
import { describe, digest } from '../api/object.ts';
import { isCrd, isNamespace } from '../api/roles.ts';
import { HELD_ANNOTATION } from '../api/stored.ts';
import { type Draft, isHeld, isKept, type Leaver } from './draft.ts';
import { recordedClusters } from './record.ts';
import type { ChangeInput, Hold } from './types.ts';

interface Candidate {
  readonly draft: Draft;
  readonly leaver: Leaver;
  readonly cluster: string;
}

/** The id of a set of held things: the same set always has the same one. */
export function holdId(members: readonly string[]): string {
  return digest([...members].sort().join('\n'), 8);
}

export function budgetText({ maxObjects, maxPercent }: Config['removals']): string {
  return `${maxObjects} objects, ${maxPercent}%`;
}

const idOf = (candidates: readonly Candidate[]): string =>
  holdId(candidates.map(({ cluster, draft }) => `${cluster} ${draft.key}`));

/**
 * The one gate that every deletion passes. Its verdict is stored in each task, so that an approved set stays
 * approved while it is carried out, whatever restarts in between.
 */
export function passGate(leaving: readonly Draft[], input: ChangeInput): Hold | undefined {
  let open: Candidate[] = [];
  for (const draft of leaving) {
    for (const leaver of draft.leavers) {
      if (isKept(leaver)) continue;
      if (leaver.release) leaver.task.suppressDeletion = undefined;
      else if (leaver.task.suppressDeletion !== false) open.push({ draft, leaver, cluster: leaver.task.fromCluster });
    }
  }
  const everything = open;

  // An approval may arrive together with other removals, which are then judged on their own.
  if (input.approvals?.has(idOf(open.filter(({ leaver }) => isHeld(leaver))))) {
    open = open.filter(({ leaver }) => !isHeld(leaver));
  }
  const verdict = judge(open, input);
  const held = new Set(input.approvals?.has(idOf(verdict.held)) ? [] : verdict.held);
  for (const candidate of everything) candidate.leaver.task.suppressDeletion = held.has(candidate);
  if (held.size === 0) return undefined;

  const items = verdict.held.map(({ cluster, draft }) => `${describe(draft.resource)} on ${cluster}`);
  return { id: idOf(verdict.held), reason: verdict.reason, items };
}

function judge(open: Candidate[], { plan, live, config }: ChangeInput): { held: Candidate[]; reason: string } {
  if (open.length === 0) return { held: [], reason: '' };
  if (plan.bindings.every(({ resource }) => isNamespace(resource) || isCrd(resource) || karmadaKindOf(resource))) {
    return { held: open, reason: 'The commit leaves no workloads at all.' };
  }

  const { maxObjects, maxPercent } = config.removals;
  const removing = tally(open.map(({ cluster }) => cluster));
  const recorded = tally(live.bindings.flatMap(recordedClusters));
  // Objects that arrive after a hold began would shrink its share and let it through unapproved.
  const alreadyHeld = new Set(
    open
      .filter(({ leaver }) => isHeld(leaver))
      .filter(({ draft }) => draft.earlier?.metadata.annotations?.[HELD_ANNOTATION] === budgetText(config.removals))
      .map(({ cluster }) => cluster),
  );
  const over = new Map(
    [...removing].filter(
      ([cluster, count]) =>
        count > maxObjects && (alreadyHeld.has(cluster) || count * 100 > maxPercent * (recorded.get(cluster) ?? 0)),
    ),
  );
  const counts = [...over].map(([cluster, count]) => `${count} from ${cluster}`).sort();
  return {
    held: open.filter(({ cluster }) => over.has(cluster)),
    reason: `It would remove more than ${maxObjects} objects and more than ${maxPercent}% of a cluster's: ${counts.join(', ')}.`,
  };
}

function tally(names: readonly string[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  return counts;
}

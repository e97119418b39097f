import { groupBy } from '../../lib/collections.ts';
import type { UnschedulablePods } from '../../plan/nodes/pending.ts';
import type { PodRecord } from './records.ts';

/** One workload's unschedulable pods, as their own cluster sees them. */
export interface WaitingPods extends Pick<UnschedulablePods, 'workload' | 'since' | 'bound'> {
  readonly revisions: readonly string[];
}

export function waitingAmong(pods: readonly PodRecord[], workloads: ReadonlySet<string>): WaitingPods[] {
  const isWaiting = ({ unschedulableSince, isIdle }: PodRecord) => unschedulableSince !== undefined && !isIdle;
  const stuck = new Set(pods.filter(isWaiting).map(({ profile }) => profile.workload));
  if (stuck.size === 0) return [];
  const concerned = pods.filter(
    ({ profile: { workload = '' }, isIdle }) => !isIdle && stuck.has(workload) && workloads.has(workload),
  );
  return Array.from(
    groupBy(concerned, ({ profile }) => profile.workload ?? ''),
    ([workload, all]) => {
      const [waiting, others] = [all.filter(isWaiting), all.filter((pod) => !isWaiting(pod))];
      // A StatefulSet shrinks from its last pod, whichever is Pending.
      const last = others.reduce((most, { ordinal = -1 }) => Math.max(most, ordinal), -1);
      return {
        workload,
        since: waiting.map(({ unschedulableSince = 0 }) => unschedulableSince).sort((a, b) => a - b),
        bound: Math.max(others.length, last + 1),
        revisions: [...new Set(waiting.map(({ profile }) => profile.revision))],
      };
    },
  );
}

export interface PodsOfCluster {
  readonly cluster: string;
  readonly waiting: readonly WaitingPods[];
  readonly pods: () => readonly PodRecord[];
}

/** Adds whether each waiting version has found a node on any cluster. Its hash is the same where its template is. */
export function unschedulableIn(fleet: readonly PodsOfCluster[]): UnschedulablePods[] {
  const all = fleet.flatMap(({ waiting }) => waiting);
  const stuck = new Set(all.map(({ workload }) => workload));
  const unproven = new Set(all.flatMap(({ workload, revisions }) => revisions.map((one) => `${workload} ${one}`)));
  // Most are found beside the pods that wait, and the other clusters then need no look.
  for (const { pods } of fleet.toSorted((a, b) => b.waiting.length - a.waiting.length)) {
    for (const { node, profile } of unproven.size > 0 ? pods() : []) {
      if (node && stuck.has(profile.workload ?? '')) unproven.delete(`${profile.workload} ${profile.revision}`);
    }
  }
  return fleet.flatMap(({ cluster, waiting }) =>
    waiting.map(({ revisions, ...pods }) => ({
      ...pods,
      cluster,
      runsSomewhere: revisions.every((revision) => !unproven.has(`${pods.workload} ${revision}`)),
    })),
  );
}

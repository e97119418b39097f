import type { Binding, CopyStatus, Target } from '../api/binding.ts';
import { findCondition } from '../api/common.ts';
import { shareText, wholeNumbersIn } from '../api/divided.ts';
import { byName } from '../api/object.ts';
import { sourceOf } from '../api/parts.ts';
import { PLANNED_ANNOTATION } from '../api/rollout-record.ts';
import { deliveredBy, withCounts } from '../api/stored.ts';
import { groupBy, remembered } from '../lib/collections.ts';
import {
  type Block,
  type Columns,
  code,
  joined,
  section,
  spansOf,
  state,
  type Text,
  type Tone,
  table,
  wordsOf,
} from './document.ts';
import { some } from './words.ts';

export interface StateLabel {
  readonly label: string;
  readonly tone: Tone;
}

export const stateText = (shown: StateLabel | undefined): Text => (shown ? state(shown.tone, shown.label) : '');

/** How an object is doing across the fleet, worst first. */
export const STATES = {
  unschedulable: { label: 'Unschedulable', tone: 'bad' },
  notApplied: { label: 'Not applied', tone: 'bad' },
  unhealthy: { label: 'Unhealthy', tone: 'bad' },
  leaving: { label: 'Leaving', tone: 'warn' },
  moving: { label: 'Moving', tone: 'warn' },
  notRolledOut: { label: 'Not rolled out', tone: 'quiet' },
  unknown: { label: 'Not known', tone: 'quiet' },
  healthy: { label: 'Healthy', tone: 'good' },
} as const satisfies Record<string, StateLabel>;
export type State = keyof typeof STATES;

export interface ObjectState {
  readonly state: State;
  /** What is wrong, for the states whose tone is bad. */
  readonly detail: string;
  /** The same, with lists that the fleet page can open. */
  readonly why: Text;
  /** The copies that are not applied or not healthy. */
  readonly troubled: readonly string[];
}

/** Where an object is meant to be. Karmada lists a dependency's clusters only under the workloads that need it. */
export const placesOf = remembered((binding: Binding): readonly Target[] => {
  const [clusters, { requiredBy = [] }] = [withCounts(deliveredBy(binding), autoscaledCounts(binding)), binding.spec];
  if (!requiredBy.length) return clusters;
  const required = requiredBy.flatMap((leader) => leader.clusters ?? []).map(({ name }) => ({ name }));
  return [...new Map([...required, ...clusters].map((target) => [target.name, target])).values()].sort(byName);
});

function autoscaledCounts({ status }: Binding): Record<string, number> | undefined {
  const scaled = status?.aggregatedStatus?.filter((copy) => copy.status?.autoscaled) ?? [];
  return scaled.length > 0
    ? Object.fromEntries(scaled.map((copy) => [copy.clusterName, copy.status?.replicas ?? 0]))
    : undefined;
}

export const objectStateOf = remembered((binding: Binding): ObjectState => {
  const { spec, status } = binding;
  const reported = new Map(status?.aggregatedStatus?.map((copy) => [copy.clusterName, copy]));
  const copies = placesOf(binding).map(({ name }): CopyStatus => reported.get(name) ?? { clusterName: name });
  const refused = copies.filter((copy) => !copy.applied && copy.appliedMessage);
  const unhealthy = copies.filter((copy) => copy.health === 'Unhealthy');
  const troubled = [...new Set([...refused, ...unhealthy].map((copy) => copy.clusterName))];
  const summary = (state: State, why: Text = '') => ({
    state,
    why,
    detail: spansOf(why).map(wordsOf).join(''),
    troubled,
  });

  const scheduled = findCondition(status?.conditions, 'Scheduled');
  if (scheduled?.status === 'False') return summary('unschedulable', scheduled.message || scheduled.reason);
  if (refused.length) return summary('notApplied', byCluster(refused, refusal));
  if (unhealthy.length) return summary('unhealthy', byCluster(unhealthy, readiness));
  if (spec.gracefulEvictionTasks?.length) return summary(copies.length ? 'moving' : 'leaving');
  if (!copies.length && binding.metadata.annotations?.[PLANNED_ANNOTATION]) return summary('notRolledOut');
  return summary(copies.length && copies.every((copy) => copy.health === 'Healthy') ? 'healthy' : 'unknown');
});

/** For an object of a source that is unread, whose health is no longer followed. */
const KEPT: StateLabel = { label: 'Kept as it was', tone: 'warn' };

/** Where nothing observes the members, it is no news that an object's health is not known. */
export function shownState(binding: Binding, observed: boolean, unread: readonly string[]): StateLabel | undefined {
  if (unread.includes(sourceOf(binding) ?? '')) return KEPT;
  const { state } = objectStateOf(binding);
  return observed || state !== 'unknown' ? STATES[state] : undefined;
}

export function copyState({ applied, appliedMessage, health }: CopyStatus): StateLabel {
  if (!applied && appliedMessage) return STATES.notApplied;
  return health === 'Healthy' ? STATES.healthy : health === 'Unhealthy' ? STATES.unhealthy : STATES.unknown;
}

const refusal = ({ appliedMessage = '' }: CopyStatus) => appliedMessage;

/** How each copy is doing, as last reported. */
export function healthSection(copies: readonly CopyStatus[] = []): Block[] {
  const columns: Columns<CopyStatus> = {
    Cluster: ({ clusterName }) => code(clusterName),
    State: (copy) => stateText(copyState(copy)),
    Detail: (copy) =>
      refusal(copy) || (copy.health === 'Unhealthy' || copy.status?.replicas ? readiness(copy) : liveShare(copy)),
  };
  return section('Health', table('copy', copies, columns));
}

/** What a divided autoscaler or budget has on its cluster. A workload's status has its autoscaler's ceiling too. */
export function liveShare({ status }: CopyStatus): string {
  if (!status || status.replicas !== undefined) return '';
  return `${shareText(wholeNumbersIn(status))}${status.scalingLimited ? ', and it wants more' : ''}`;
}

function readiness({ status }: CopyStatus): string {
  const ready =
    status?.replicas === undefined ? 'not healthy' : `${status.readyReplicas ?? 0} of ${status.replicas} ready`;
  const why = status?.cause ? `${ready} (${status.cause})` : ready;
  return status?.failure ? `failed (${status.failure}), ${why}` : why;
}

/** Why a copy is not applied or not healthy, where its counts are shown beside it. */
export const troubleOf = (copy: CopyStatus): string =>
  refusal(copy) || [copy.status?.failure, copy.status?.cause].filter(Boolean).join(': ');

/** Says each message once, after the clusters that gave it. */
function byCluster(copies: readonly CopyStatus[], messageOf: (copy: CopyStatus) => string): Text {
  const parts = [...groupBy(copies, messageOf)].map(([message, group]) => [
    some(group, (copy) => copy.clusterName),
    `: ${message}`,
  ]);
  return joined(parts, '; ');
}

import type { ClusterAffinity } from '../../api/common.ts';
import { DURATION_ADVICE, durationOf } from '../../api/duration.ts';
import { cannotBe, type Fault, quoted } from '../../api/fault.ts';
import { type KubeObject, valueAt } from '../../api/object.ts';
import { hasBarePlaceholder, misspeltPlaceholders } from '../../api/promql.ts';
import type { Freeze, RolloutPolicy, StageSpec } from '../../api/rollout.ts';
import type { Path } from '../../api/yaml/syntax.ts';
import { scheduleAdvice, timezoneAdvice } from './freeze.ts';
import { DNS_LABEL, nameFaults } from './identity.ts';

const MOST = { stages: 100, freezes: 100, checks: 20 };
const LONGEST_QUERY = 4096;
const LONGEST_CHECK_NAME = 63;

const MAX_CLUSTERS_ADVICE = 'Write a count from 1, without quotes, or a whole percentage from 1% to 100%.';
const PLACEHOLDER_ADVICE = `Write \${cluster.name}, or its provider, region, labels.KEY or annotations.KEY.`;
const ADVICE_BY_FIELD = new Map([
  ['spec.stages.*.soak', DURATION_ADVICE],
  ['spec.stages.*.maxClusters', MAX_CLUSTERS_ADVICE],
  ['spec.timeout', DURATION_ADVICE],
  ['spec.freezes.*.duration', DURATION_ADVICE],
]);

/** The schema would have `soak: 600` put in quotes, which is no better. */
export function withRolloutAdvice(policy: KubeObject, fault: Fault): Fault {
  const advice = ADVICE_BY_FIELD.get(fault.path.map((step) => (typeof step === 'number' ? '*' : step)).join('.'));
  const value = valueAt(policy, fault.path);
  if (!advice || value === undefined) return fault;
  const text = typeof value === 'object' ? 'has to be a single value.' : `cannot be ${value}.`;
  return { ...fault, text: `${text} ${advice}` };
}

export function* rolloutFaults({ spec: { stages = [], freezes = [], timeout } }: RolloutPolicy): Generator<Fault> {
  if (stages.length + freezes.length === 0) {
    yield { path: ['spec', 'stages'], text: 'needs at least one stage, unless the policy has freezes.' };
  }
  if (timeout !== undefined) yield* spanFaults(timeout, ['spec', 'timeout'], 'no cluster could turn healthy in time');
  yield* listFaults(stages, ['spec'], 'stages', (stage, at) => stageFaults(stage, at, stage === stages.at(-1)));
  yield* listFaults(freezes, ['spec'], 'freezes', freezeFaults);
}

function* listFaults<Item extends object>(
  items: readonly (Item & { name?: string })[],
  parent: Path,
  field: keyof typeof MOST,
  faultsOf: (item: Item, at: Path) => Iterable<Fault>,
): Generator<Fault> {
  if (items.length > MOST[field]) {
    return yield { path: [...parent, field], text: `has ${items.length} items, past the limit of ${MOST[field]}.` };
  }
  for (const [index, item] of items.entries()) {
    const at = [...parent, field, index];
    if (item.name && items.findIndex(({ name }) => name === item.name) < index) {
      yield { path: [...at, 'name'], text: `repeats ${quoted(item.name)}. Give each its own name.` };
    }
    yield* faultsOf(item, at);
  }
}

function* stageFaults(stage: StageSpec, at: Path, isLast: boolean): Generator<Fault> {
  const { name, clusters, soak, maxClusters, checks = [] } = stage;
  yield* nameFaults(name, [...at, 'name'], DNS_LABEL);
  if (!isLast && takesAll(clusters)) {
    const text = 'takes every cluster that is left, and none would reach a later stage. Choose some, or move it last.';
    yield clusters
      ? { path: [...at, 'clusters'], text: `is empty, so the stage ${text}` }
      : { path: at, text: `has no clusters, so it ${text}` };
  }
  if (soak !== undefined && durationOf(soak) === undefined) yield cannotBe([...at, 'soak'], soak, DURATION_ADVICE);
  if (typeof maxClusters === 'string' && !/^([1-9]\d?|100)%$/.test(maxClusters)) {
    yield cannotBe([...at, 'maxClusters'], maxClusters, MAX_CLUSTERS_ADVICE);
  }
  yield* listFaults(checks, at, 'checks', function* (check, path) {
    if (!check.name.trim() || check.name.length > LONGEST_CHECK_NAME) {
      yield { path: [...path, 'name'], text: `has to have from 1 to ${LONGEST_CHECK_NAME} characters.` };
    }
    for (const text of queryComplaints(check.prometheus)) yield { path: [...path, 'prometheus'], text };
  });
}

/** An empty list or selector rules nothing out. */
function takesAll({ clusterNames, exclude, labelSelector, fieldSelector }: ClusterAffinity = {}): boolean {
  const { matchLabels = {}, matchExpressions } = labelSelector ?? {};
  const terms = [clusterNames, exclude, Object.keys(matchLabels), matchExpressions, fieldSelector?.matchExpressions];
  return terms.every((list) => !list?.length);
}

function* queryComplaints(query: string): Generator<string> {
  if (query.length > LONGEST_QUERY) return yield `is longer than ${LONGEST_QUERY} characters. Use a recording rule.`;
  if (!query.replace(/#.*/g, '').trim()) yield 'is empty. Write a PromQL query that gives data while all is well.';
  if (hasBarePlaceholder(query)) {
    yield `has a placeholder where a cluster's text could change the query. Put it inside double quotes and after no backslash, as in up{cluster="\${cluster.name}"}.`;
  }
  for (const text of misspeltPlaceholders(query))
    yield `has ${quoted(text)}, which is no placeholder. ${PLACEHOLDER_ADVICE}`;
}

function* freezeFaults({ schedule, duration, timezone }: Freeze, at: Path): Generator<Fault> {
  const [forSchedule, forTimezone] = [scheduleAdvice(schedule), timezone !== undefined && timezoneAdvice(timezone)];
  if (forSchedule) yield cannotBe([...at, 'schedule'], schedule, forSchedule);
  if (forTimezone) yield cannotBe([...at, 'timezone'], timezone, forTimezone);
  yield* spanFaults(duration, [...at, 'duration'], 'nothing would ever be frozen');
}

/** For a duration that cannot be zero. */
function* spanFaults(text: string, path: Path, ifZero: string): Generator<Fault> {
  const ms = durationOf(text);
  if (ms === undefined) yield cannotBe(path, text, DURATION_ADVICE);
  else if (ms < 1) yield { path, text: `is zero, so ${ifZero}. Write a time such as 10m.` };
}

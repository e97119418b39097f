import type { Config } from '../api/config.ts';
import { keyOf, type ResourceRef, sameJson, valueAt } from '../api/object.ts';
import { RERUN_ANNOTATION, runsOnce, runsToCompletion } from '../api/ordering.ts';
import type { Problem } from '../api/problem.ts';
import type { BindingChange, Decision } from '../decide/types.ts';
import { defined, findNamed, groupBy, NONE, sortedSet } from '../lib/collections.ts';
import { needsText } from '../plan/order/order.ts';
import { bindingsBySource, idOfPart, partOn } from '../plan/sources/parts.ts';
import { namesOf } from '../plan/targets.ts';
import type { Placements } from '../plan/types.ts';
import { someOf, warning } from '../plan/words.ts';
import { type Block, section, table } from './document.ts';
import type { PlacementChange } from './effects.ts';
import type { ManifestDiff } from './manifest-diff.ts';
import { namesText, number, objectText } from './words.ts';

/** The objects that a commit changes at one step. Each step waits for the ones before it that it depends on. */
export interface OrderStep {
  readonly step: number;
  readonly objects: readonly {
    resource: ResourceRef;
    source?: string;
    clusters: readonly string[];
    after: readonly string[];
  }[];
}

const JOB_FIXED_FIELDS = [
  'template',
  'selector',
  'completionMode',
  'podFailurePolicy',
  'successPolicy',
  'backoffLimitPerIndex',
  'managedBy',
];

/** Empty unless something that changes has to wait. */
export function orderSteps(
  plan: Placements,
  manifests: readonly ManifestDiff[],
  changes: readonly PlacementChange[],
): OrderStep[] {
  if (!plan.order) return [];
  const written = groupBy(
    [
      ...manifests.flatMap(({ resource, clusters }) => clusters.map((name) => ({ resource, name }))),
      ...changes.flatMap(({ resource, before, after }) =>
        after.filter(({ name }) => !findNamed(before, name)).map(({ name }) => ({ resource, name })),
      ),
    ],
    ({ resource }) => keyOf(resource),
  );
  const changed = bindingsBySource(plan).flatMap((part) => {
    const ordered = plan.order?.get(idOfPart(part));
    const clusters = sortedSet(namesOf(written.get(part.key) ?? NONE)).filter((name) => findNamed(part.clusters, name));
    return ordered && clusters.length > 0 ? { part, ordered, clusters } : [];
  });
  if (!changed.some(({ ordered }) => ordered.needs.length > 0)) return [];
  return [...groupBy(changed, ({ ordered }) => ordered.depth)]
    .sort(([a], [b]) => a - b)
    .map(([, group], index) => ({
      step: index + 1,
      objects: group.map(({ part, ordered, clusters }) =>
        defined({ resource: part.resource, source: part.sourceName, clusters, after: needsText(ordered) }),
      ),
    }));
}

export function orderSection(steps: readonly OrderStep[] = []): Block[] {
  const rows = steps.flatMap(({ step, objects }) => objects.map((object) => ({ step, ...object })));
  return section(
    'Order',
    table('step', rows, {
      Step: ({ step }) => number(step),
      Object: ({ resource }) => objectText(resource),
      Source: ({ source = '' }) => source,
      On: ({ clusters }) => namesText(clusters),
      'Waits for': ({ after }) => someOf(after),
    }),
  );
}

/** The API server refuses most edits to a Job, and Berth replaces one only when asked to. */
export function* fixedJobWarnings(base: Decision, merged: Decision, config: Config): Generator<Problem> {
  const isJob = ({ resource }: BindingChange) => resource.kind === 'Job' && runsToCompletion(resource);
  const before = new Map(base.changes.bindings.filter(isJob).map(({ key, works }) => [key, works]));
  for (const { key, planned, works } of merged.changes.bindings.filter(isJob)) {
    for (const { cluster, manifest } of works) {
      const source = partOn(planned, cluster)?.source;
      const earlier = before.get(key)?.find((work) => work.cluster === cluster)?.manifest;
      if (!manifest || !earlier || !source || runsOnce(source, config)) continue;
      const isIndexed = valueAt(manifest, ['spec', 'completionMode']) === 'Indexed';
      const differs = (field: string) => !sameJson(valueAt(earlier.spec, [field]), valueAt(manifest.spec, [field]));
      const field = [...JOB_FIXED_FIELDS, ...(isIndexed ? [] : ['completions'])].find(differs);
      if (!field) continue;
      const advice = `To run it anew when it changes, annotate it ${RERUN_ANNOTATION}: on-change, or give it a new name.`;
      yield warning(source, `cannot change once a Job exists, so the cluster will refuse this edit. ${advice}`, [
        'spec',
        field,
      ]);
    }
  }
}

import type { Target } from '../api/binding.ts';
import { hasErrors, type Problem } from '../api/problem.ts';
import type { Repository } from '../api/repository.ts';
import { sumOf } from '../lib/collections.ts';
import type { Redactor } from '../lib/redact.ts';
import { SOURCE_KIND } from '../plan/rules.ts';
import { bindingsBySource } from '../plan/sources/parts.ts';
import type { Placements, Plan, PlannedBinding } from '../plan/types.ts';
import { type Block, type Columns, code, note, paragraph, section, state, type Text, table } from './document.ts';
import { fleetOf } from './fleet.ts';
import { byResource, plainTargets, targetsOf } from './outcome.ts';
import { quotasSection } from './quotas.ts';
import { clustersSection, ESTIMATE_NOTE, problemsSection, trafficSections } from './sections.ts';
import type { ClusterSummary } from './status-format.ts';
import { counted, number, objectText, placesText, targetsText } from './words.ts';

/** An offline plan, ready to be shown. */
export interface PlanView {
  readonly plan: Plan;
  /** The reader's and the planner's, redacted. */
  readonly problems: readonly Problem[];
  readonly redactor: Redactor;
  /** The keys of the objects that another scheduler places. */
  readonly estimated: ReadonlySet<string>;
  /** Set when the skipped files were asked for. */
  readonly skipped?: Repository['skipped'];
}

const NO_CLUSTERS = note(
  'To place anything, declare a Cluster (apiVersion cluster.karmada.io/v1alpha1; a name is enough) or pass --live.',
);

/** `berth plan -o json`. */
export function planJson(view: PlanView): Record<string, readonly object[] | undefined> {
  const { plan, problems, redactor, estimated, skipped } = view;
  const bindings = bindingsBySource(plan)
    .sort(byResource)
    .map((binding) => {
      const { resource, policy, scheduled, reason, message } = binding;
      return {
        resource,
        source: binding.sourceName,
        policy,
        scheduled,
        reason,
        message: message && redactor.text(message),
        clusters: targetsOf(binding),
        shares: binding.delivered && plainTargets(binding.clusters),
        divided: binding.shares,
        estimate: estimated.has(binding.key) || undefined,
      };
    });
  return { bindings, ...fleetOf(plan), problems, skipped };
}

export function planDocument(view: PlanView): Block[] {
  const { plan, problems, redactor, estimated } = view;
  const fleet = fleetOf(plan);
  return [
    ...table('object', bindingsBySource(plan), {
      Object: ({ resource }) => objectText(resource),
      Source: ({ sourceName = '' }) => sourceName,
      Policy: ({ policy }) =>
        policy.kind === SOURCE_KIND
          ? ''
          : policy.kind.endsWith('PropagationPolicy')
            ? policy.name
            : `${policy.kind} ${policy.name}`,
      Where: ({ key, scheduled, reason, clusters, shares, delivered = clusters }) => [
        scheduled
          ? shares
            ? placesText(delivered, shares)
            : whereText(delivered, plan.clusters.length)
          : [state('bad', reason), clusters.length ? [', stays on ', targetsText(delivered)] : ''],
        estimated.has(key) ? ' (estimate)' : '',
      ],
    }),
    ...(estimated.size ? [ESTIMATE_NOTE] : []),
    ...clustersSection(fleet.clusters),
    ...quotasSection(fleet.quotas),
    ...trafficSections(fleet),
    ...skippedSection(view),
    ...problemsSection('warning', problems),
    ...unschedulableSection('Unschedulable', plan, redactor),
    ...problemsSection('error', problems),
    paragraph(planSummary(view, fleet.clusters)),
    ...(fleet.clusters.length || hasErrors(problems) ? [] : [NO_CLUSTERS]),
  ];
}

/** A long list that is the whole fleet, with the same count everywhere, says less than its summary. */
function whereText(targets: readonly Target[], clusters: number): Text {
  const each = targets[0]?.replicas;
  const uniform = targets.length === clusters && clusters > 8 && targets.every(({ replicas }) => replicas === each);
  return uniform
    ? `all ${counted(clusters, 'cluster')}${each === undefined ? '' : `, ${each} each`}`
    : targetsText(targets);
}

export function planSummary({ plan, problems }: PlanView, clusters: readonly ClusterSummary[]): Text {
  const bindings = bindingsBySource(plan);
  const stuck = bindings.filter((binding) => !binding.scheduled).length;
  const errors = problems.filter((problem) => problem.severity === 'error').length;
  const replicas = sumOf(clusters, (cluster) => cluster.replicas);
  return [
    `${counted(bindings.length, 'object')} and ${counted(replicas, 'replica')}`,
    ` on ${counted(clusters.length, 'cluster')}`,
    stuck ? [', ', state('bad', `${number(stuck)} unschedulable`)] : '',
    errors ? [', ', state('bad', counted(errors, 'error'))] : '',
    '.',
  ];
}

export function skippedSection({ skipped }: PlanView): Block[] {
  if (skipped?.length === 0) return [note('No file was skipped.')];
  const rows = table('file', skipped ?? [], { File: ({ file }) => code(file), Why: ({ reason }) => reason });
  return section('Skipped files', rows);
}

export function unschedulableSection(heading: string, plan: Placements, redactor: Redactor, most?: number): Block[] {
  const stuck = bindingsBySource(plan).filter((binding) => !binding.scheduled);
  const columns: Columns<PlannedBinding> = {
    Object: ({ resource }) => objectText(resource),
    Source: ({ sourceName = '' }) => sourceName,
    Why: ({ message }) => redactor.text(message),
  };
  return section(heading, table('object', stuck, columns, most));
}

import type { Problem } from '../api/problem.ts';
import type { Repository } from '../api/repository.ts';
import type { Plan } from '../plan/types.ts';
import { type Block, code, paragraph, section, state, table } from './document.ts';
import { fleetOf } from './fleet.ts';
import { byResource, targetsOf } from './outcome.ts';
import type { Redactor } from './redact.ts';
import { clustersSection, problemsSection, trafficSections } from './sections.ts';
import { counted, number, objectText, sum, targetsText } from './words.ts';

/** An offline plan, ready to be shown. */
export interface PlanView {
  readonly plan: Plan;
  /** The reader's and the planner's, redacted. */
  readonly problems: readonly Problem[];
  readonly redactor: Redactor;
  /** Set when the skipped files were asked for. */
  readonly skipped?: Repository['skipped'];
}

/** `berth plan -o json`. */
export function planJson({ plan, problems, redactor, skipped }: PlanView): object {
  const bindings = plan.bindings.toSorted(byResource).map((binding) => {
    const { resource, policy, scheduled, reason, message } = binding;
    return {
      resource,
      policy,
      scheduled,
      reason,
      message: message && redactor.text(message),
      clusters: targetsOf(binding),
    };
  });
  return { bindings, ...fleetOf(plan), problems, skipped };
}

export function planDocument({ plan, problems, redactor, skipped = [] }: PlanView): Block[] {
  const fleet = fleetOf(plan);
  const stuck = plan.bindings.filter((binding) => !binding.scheduled);
  const errors = problems.filter((problem) => problem.severity === 'error').length;
  return [
    ...table('object', plan.bindings, {
      Object: ({ resource }) => objectText(resource),
      Policy: ({ policy }) =>
        policy.kind.endsWith('PropagationPolicy') ? policy.name : `${policy.kind} ${policy.name}`,
      Where: ({ scheduled, reason, clusters }) =>
        scheduled
          ? targetsText(clusters)
          : [state('bad', reason), clusters.length ? [', stays on ', targetsText(clusters)] : ''],
    }),
    ...clustersSection(fleet.clusters),
    ...trafficSections(fleet),
    ...section(
      'Skipped files',
      table('file', skipped, { File: ({ file }) => code(file), Why: ({ reason }) => reason }),
    ),
    ...problemsSection('warning', problems),
    ...unschedulableSection('Unschedulable', plan, redactor),
    ...problemsSection('error', problems),
    paragraph(
      `${counted(plan.bindings.length, 'object')} and ${counted(
        sum(fleet.clusters, (cluster) => cluster.replicas),
        'replica',
      )}`,
      ` on ${counted(fleet.clusters.length, 'cluster')}`,
      stuck.length ? [', ', state('bad', `${number(stuck.length)} unschedulable`)] : '',
      errors ? [', ', state('bad', counted(errors, 'error'))] : '',
      '.',
    ),
  ];
}

export function unschedulableSection(heading: string, plan: Plan, redactor: Redactor): Block[] {
  const stuck = plan.bindings.filter((binding) => !binding.scheduled);
  return section(
    heading,
    table('object', stuck, {
      Object: ({ resource }) => objectText(resource),
      Why: ({ message }) => redactor.text(message),
    }),
  );
}

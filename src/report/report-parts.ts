import type { Binding } from '../api/binding.ts';
import { describe, type ResourceRef } from '../api/object.ts';
import { sourceOf, storedParts } from '../api/parts.ts';
import { formatProblem } from '../api/problem.ts';
import type { BindingChange } from '../decide/types.ts';
import { NONE, sortedSet } from '../lib/collections.ts';
import { bindingsBySource, partsOf } from '../plan/sources/parts.ts';
import { someOf } from '../plan/words.ts';
import { sourceOfObject } from './attribution.ts';
import { Concealer } from './conceal.ts';
import { type CheckResult, deliveryStatusOf } from './delivery-status.ts';
import { type SourceBranch, sourceBranchesOf } from './other-repositories.ts';
import type { Report } from './types.ts';

/** What one repository is told about its commits. */
export interface ReportPart extends Pick<Report, 'revision' | 'refused' | 'rollouts'> {
  /** Of the refused commit. */
  refusal(): string;
  /** Of the commit in force. */
  outcome(): CheckResult;
}

const STAYS = 'The last good commit stays in force.';

/** The main repository answers for no other, nor for a tenant that was failing before its commit. */
export function mainPartOf(report: Report): ReportPart {
  const { revision, refused, repository, standings = NONE, failingSince } = report;
  const elsewhere = new Set<string | undefined>(
    repository && sourceBranchesOf(repository.config).flatMap(({ sources }) => sources),
  );
  const outcome = (): CheckResult => {
    if (standings.length === 0) return deliveryStatusOf(report);
    const tenants = standings.filter(({ name }) => !elsewhere.has(name));
    const building = tenants.filter(({ isPending }) => isPending).map(({ name }) => name);
    const failing = tenants
      .map(({ name }) => name)
      .filter((name) => (failingSince?.get(name) ?? revision) !== revision);
    const excused = new Set([...elsewhere, ...building, ...failing]);
    const result = deliveryStatusOf(narrowed(report, (source) => !excused.has(source)));
    if (result.state === 'failure') return result;
    if (building.length > 0) return { state: 'pending', description: `Still building: ${someOf(building)}.` };
    const aside = failing.length > 0 ? ` Failing since an earlier commit: ${someOf(failing)}.` : '';
    return { ...result, description: result.description + aside };
  };
  const rollouts = report.rollouts?.filter(({ source }) => !elsewhere.has(source));
  return { revision, refused, rollouts, refusal: () => `Refused for its errors. ${STAYS}`, outcome };
}

/** Undefined while its sources are not all at one commit, or their repository does not answer. */
export function partOfBranch(report: Report, { sources }: SourceBranch): ReportPart | undefined {
  const { repository, standings = NONE } = report;
  const isOwn = (source = '') => sources.includes(source);
  const own = standings.filter(({ name }) => isOwn(name));
  const [newest, ...others] = sortedSet(own.map(({ refused, revision = '' }) => refused ?? revision));
  if (!repository || !newest || others.length > 0) return undefined;
  if (own.some(({ isPending, isUnreachable }) => isPending || isUnreachable)) return undefined;
  const concealer = () => new Concealer(sources, repository);
  return {
    revision: newest,
    refused: own.some(({ refused }) => refused) ? newest : undefined,
    rollouts: report.rollouts?.filter(({ source }) => isOwn(source)),
    refusal() {
      const refused = own.filter((one) => one.refused).map(({ name }) => name);
      const error = report.problems.find(
        ({ severity, source = '' }) => severity === 'error' && refused.includes(source),
      );
      const which = sources.length > 1 ? ` for ${someOf(refused)}` : '';
      return `Refused${which}: ${error ? formatProblem(concealer().problem(error)) : STAYS}`;
    },
    outcome() {
      const result = deliveryStatusOf({ ...narrowed(report, isOwn), revision: newest });
      return { ...result, description: concealer().text(result.description) };
    },
  };
}

/** The report as if the fleet had only some sources. The root is the one with no name. */
function narrowed(report: Report, has: (source: string | undefined) => boolean): Report {
  const { mode, repository, plan, changes, live, problems, holds, rollouts, pauses } = report;
  // Karmada's bindings name no source, so Git is asked.
  const inGit = mode === 'karmada' ? repository : undefined;
  const owns = (source: string | undefined, resource: ResourceRef) =>
    has(source ?? (inGit && sourceOfObject(inGit, describe(resource))));
  const ownParts = (binding: Binding | undefined): Binding[] =>
    binding ? storedParts(binding).filter((part) => owns(sourceOf(part), part.spec.resource)) : [];
  const isOwn = ({ resource, planned, earlier }: BindingChange) =>
    planned ? partsOf(planned).some(({ sourceName }) => owns(sourceName, resource)) : ownParts(earlier).length > 0;
  const bindings = live.bindings.flatMap(ownParts);
  const planned = bindingsBySource(plan).filter(({ sourceName, resource }) => owns(sourceName, resource));
  const isOn = (cluster: string) =>
    [...planned, ...bindings.map(({ spec }) => spec)].some(({ clusters }) =>
      clusters?.some(({ name }) => name === cluster),
    );
  return {
    ...report,
    plan: { ...plan, bindings: planned },
    changes: { ...changes, bindings: changes.bindings.filter(isOwn) },
    live: { ...live, bindings },
    problems: problems.filter(({ source }) => has(source)),
    holds: holds.filter(({ source }) => has(source)),
    rollouts: rollouts?.filter(({ source }) => has(source)),
    pauses: pauses.filter(({ cluster }) => !cluster || has(undefined) || isOn(cluster)),
  };
}

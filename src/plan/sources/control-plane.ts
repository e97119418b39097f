import { isDeepStrictEqual } from 'node:util';
import type { Config } from '../../api/config.ts';
import { KINDS } from '../../api/kinds.ts';
import { compareText, describe, keyOf, refOf, sameJson } from '../../api/object.ts';
import type { OverridePolicy } from '../../api/override.ts';
import type { PropagationPolicy } from '../../api/policy.ts';
import type { Problem } from '../../api/problem.ts';
import type { Repository, Sourced } from '../../api/repository.ts';
import { isNamespace } from '../../api/roles.ts';
import { placeholdersIn, substituted, substitutes } from '../../api/substitution.ts';
import { unreadIn } from '../../api/tenancy.ts';
import { defined, groupBy, NONE, obtain, remembered } from '../../lib/collections.ts';
import { undividable } from '../autoscaling/karmada.ts';
import { Catalog } from '../catalog.ts';
import { dependenciesOf } from '../dependencies.ts';
import { itemOf } from '../item.ts';
import { rankClaims, rankOverrides, SelectorIndex } from '../match.ts';
import { serviceKey } from '../networking.ts';
import { asksForOrder, NO_ORDER, type OrderFound, orderOf } from '../order/order.ts';
import { assignedQuotas } from '../quotas/assignments.ts';
import { isTailored } from '../render/tailor.ts';
import { tenantTemplateFaults } from '../tenants/control-plane.ts';
import { findIntruders } from '../tenants/intruders.ts';
import { tenantOf, tenantsOf } from '../tenants/owner.ts';
import { planError, warning } from '../words.ts';
import { sourcesOf } from './bounds.ts';
import { sourceText } from './parts.ts';

export const GENERATED_POLICY = 'berth-sources';

/** A repository as one Karmada control plane can hold it: one template for each name, and no sources. */
export interface Flattened {
  readonly objects: readonly Sourced[];
  /** What cannot be said there is an error. */
  readonly problems: readonly Problem[];
  /** The errors of the tenants' objects that are left out. They hold nothing. */
  readonly leftOut: readonly Problem[];
  /** The policies that only Berth's scheduling keeps to a source's clusters. */
  readonly bounded: readonly Sourced<PropagationPolicy>[];
}

type SourceVersions = [Sourced, ...Sourced[]];

const templatesOf = remembered((_: Sourced) => new Map<string, Sourced>());

/** The same versions give the very same template, which later steps cache by. */
function templateOf(versions: SourceVersions): Sourced {
  const [first] = versions;
  const boundBy = versions.every(({ sourceName }) => sourceName) ? versions.flatMap(sourcesOf) : undefined;
  if (versions.length === 1 && !boundBy && !isTailored(first)) return first;
  return obtain(templatesOf(first), String(boundBy), () => {
    const { sourceName: _name, substitute: _substitute, renditions: _renditions, ...rest } = first;
    // With no variable in it, only its escapes change.
    const isPlain = substitutes(first) && placeholdersIn(first.object).variables.length === 0;
    const object = isPlain ? substituted(first.object, { name: '', labels: {} }) : first.object;
    return defined({ ...rest, object, boundBy });
  });
}

function refusal(sourced: Sourced, why: string): Problem {
  return planError(sourced, `cannot be delivered by Karmada, ${why}`);
}

function* versionFaults([first, ...others]: SourceVersions): Generator<Problem> {
  const rival = others.find(({ object }) => !sameJson(object, first.object));
  if (rival) {
    const both = `${sourceText(first.sourceName)} and ${sourceText(rival.sourceName)}`;
    const advice = 'Give each its own namespace or name, or keep one version and use an OverridePolicy.';
    yield refusal(rival, `whose control plane has one template for a name, since it differs in ${both}. ${advice}`);
  }
  const varying = [first, ...others].find((one) => substitutes(one) && placeholdersIn(one.object).variables.length > 0);
  if (varying) {
    yield refusal(
      varying,
      "which sends one template to every cluster and fills in no cluster's values. Use an OverridePolicy.",
    );
  }
  if (first.renditions && Object.values(first.renditions).some((one) => !isDeepStrictEqual(one, first.object))) {
    const text =
      "its chart renders it differently for some clusters' versions or APIs, and Karmada sends one template to all.";
    yield warning(first, `${text} Set kubeVersion and apiVersions on the chart.`);
  }
}

/** Karmada knows nothing of sources, so its choice of policies has to be what each source would make. */
class PolicyViews {
  readonly #placing: Record<'written' | 'flat', SelectorIndex<PropagationPolicy>>;
  readonly #overriding: Record<'written' | 'flat', SelectorIndex<OverridePolicy>>;

  constructor(written: Catalog, flat: Catalog) {
    const placing = (from: Catalog) => new SelectorIndex(from.all('PropagationPolicy', 'ClusterPropagationPolicy'));
    const overriding = (from: Catalog) => new SelectorIndex(from.all('OverridePolicy', 'ClusterOverridePolicy'));
    this.#placing = { written: placing(written), flat: placing(flat) };
    this.#overriding = { written: overriding(written), flat: overriding(flat) };
  }

  winner(sourced: Sourced, view: 'written' | 'flat'): Sourced<PropagationPolicy> | undefined {
    return rankClaims(this.#placing[view].selecting(sourced))[0]?.policy;
  }

  names(sourced: Sourced, view: 'written' | 'flat'): string {
    const policies = [
      this.winner(sourced, view) ?? [],
      rankOverrides(this.#overriding[view].selecting(sourced)),
    ].flat();
    return policies.map(({ object }) => describe(refOf(object))).join(' and ') || 'no policy';
  }
}

function* placementFaults(versions: SourceVersions, template: Sourced, views: PolicyViews): Generator<Problem> {
  const applied = views.names(template, 'flat');
  const other = versions.find((one) => views.names(one, 'written') !== applied);
  if (other) {
    const wanted = `${sourceText(other.sourceName)} gives it ${views.names(other, 'written')}`;
    yield refusal(
      other,
      `whose policies know nothing of sources: it would apply ${applied}, where ${wanted}. Narrow the selectors.`,
    );
  }
  const { replicaScheduling, spreadConstraints, clusterAffinities } =
    views.winner(template, 'flat')?.object.spec.placement ?? {};
  const chooses =
    replicaScheduling?.replicaSchedulingType === 'Divided' || spreadConstraints?.length || clusterAffinities?.length;
  if (versions.length > 1 && chooses) {
    const names = versions.map(({ sourceName }) => sourceText(sourceName)).join(' and ');
    yield refusal(
      template,
      `which has one binding for it, and cannot divide or spread it separately for ${names}. Give each its own namespace.`,
    );
  }
}

/** One policy for each namespace, whatever the sources are called, so that renaming one changes nothing. */
function generatedPolicies(unselected: readonly Sourced[], config: Config): Sourced[] {
  return Array.from(
    groupBy(unselected, ({ object }) => object.metadata.namespace),
    ([namespace, group]) => {
      const kind = namespace ? 'PropagationPolicy' : 'ClusterPropagationPolicy';
      const resourceSelectors = group
        .map(({ object }) => refOf(object))
        .sort((a, b) => compareText(keyOf(a), keyOf(b)));
      const metadata = defined({ name: GENERATED_POLICY, namespace });
      const spec = { resourceSelectors, placement: {} };
      const object = { apiVersion: KINDS[kind].apiVersion, kind, metadata, spec };
      // One that serves only a tenant leaves with that tenant's objects, under the same budget and hold.
      const tenant = tenantOf(group[0], config);
      const isTenants = tenant !== undefined && group.every((one) => tenantOf(one, config) === tenant);
      return { file: 'berth.yaml', object, ...(isTenants && { boundBy: [tenant] }) };
    },
  );
}

export const flattened = remembered((repository: Pick<Repository, 'objects' | 'config'>): Flattened => {
  const { objects: written, config } = repository;
  if (!written.some((one) => one.sourceName || isTailored(one)))
    return { objects: written, problems: NONE, leftOut: NONE, bounded: NONE };
  const intruders = findIntruders(written, config, () => true);
  const all = written.filter((one) => !intruders.has(one));
  const aimed = new Set(config.sources?.flatMap(({ name, clusters }) => (clusters ? name : [])));
  const isAimed = ({ boundBy }: Sourced) => boundBy?.every((name) => aimed.has(name)) ?? false;
  const byKey = groupBy(all, ({ object }) => keyOf(refOf(object)));
  const versionsOf = new Map(Array.from(byKey.values(), (versions) => [templateOf(versions), versions]));
  const templates = new Map([...versionsOf.keys()].map((one) => [keyOf(refOf(one.object)), one]));
  const flat = new Catalog([...templates.values()]);
  const views = new PolicyViews(new Catalog(all), flat);

  // Two tenants in one namespace are the root's error, and neither is told of the other.
  const isContested = (versions: SourceVersions) => versions.length > 1 && tenantOf(versions[0], config) !== undefined;
  const problems = [...byKey.values()].flatMap((versions) =>
    isContested(versions) ? [] : [...versionFaults(versions)],
  );
  for (const problem of tenantTemplateFaults([...templates.values()], config)) problems.push(problem);
  const faulted = new Set(problems.flatMap(({ resource }) => (resource ? keyOf(resource) : [])));
  const unselected: Sourced[] = [];
  const bounded = new Set<Sourced<PropagationPolicy>>();
  for (const template of flat.manifests) {
    const versions = versionsOf.get(template) as SourceVersions;
    const isTenantsFault = tenantsOf(config).length > 0 && faulted.has(keyOf(refOf(template.object)));
    if (!isContested(versions) && !isTenantsFault) problems.push(...placementFaults(versions, template, views));
    const policy = views.winner(template, 'flat');
    // Karmada itself sends every Namespace to every cluster.
    if (!policy && template.boundBy && !isNamespace(template.object)) unselected.push(template);
    if (policy && isAimed(template)) bounded.add(policy);
    for (const { key } of policy?.object.spec.propagateDeps ? dependenciesOf(itemOf(template, config.kinds)) : NONE) {
      const needed = templates.get(key);
      if (tenantOf(template, config)) break;
      if (!needed || !isAimed(needed) || template.boundBy?.every((name) => needed.boundBy?.includes(name))) continue;
      problems.push(
        refusal(
          needed,
          `whose propagateDeps would take it with ${describe(refOf(template.object))}, past its source's clusters. Put both in one source.`,
        ),
      );
    }
  }
  for (const exported of flat.all('MultiClusterService')) {
    if (![exported, templates.get(serviceKey(exported.object.metadata)) ?? exported].some(isAimed)) continue;
    problems.push(
      refusal(
        exported,
        "whose own scheduler places it, and would not keep to a source's clusters. Move it and its Service to the root.",
      ),
    );
  }
  for (const quota of flat.all('FederatedResourceQuota').filter(isAimed)) {
    const [first] = versionsOf.get(quota) as SourceVersions;
    problems.push(refusal(first, "which would not keep a quota to a source's clusters. Move it to the root."));
  }
  const generated = generatedPolicies(unselected, config);
  for (const taken of generated.flatMap(({ object }) => templates.get(keyOf(refOf(object))) ?? [])) {
    problems.push(
      refusal(taken, 'since Berth needs its name for the objects that only their source places. Rename it.'),
    );
  }
  const objects = [...templates.values(), ...generated.filter(({ object }) => !templates.has(keyOf(refOf(object))))];
  return { objects, problems, leftOut: [...intruders.values()], bounded: [...bounded] };
});

/** Templates go to the control plane in the order that copies would go to a cluster. */
export const templateOrder = remembered(
  (repository: Pick<Repository, 'objects' | 'config' | 'standings'>): OrderFound => {
    if (!asksForOrder(repository)) return NO_ORDER;
    const templates = new Catalog(flattened(repository).objects).manifests.map((source) => ({
      key: keyOf(refOf(source.object)),
      source,
    }));
    return orderOf(
      templates.sort((a, b) => compareText(a.key, b.key)),
      repository.config,
      () => true,
      unreadIn(repository),
    );
  },
);

const quotaNamesakes = remembered(({ objects, config }: Pick<Repository, 'objects' | 'config'>) => {
  const catalog = new Catalog(objects);
  return assignedQuotas(catalog.sorted('FederatedResourceQuota'), catalog.manifests, config, () => true).problems;
});

/** `schedulerOf` says who would schedule a policy's bindings, and `served` is Berth's name. */
export function controlPlaneProblems(
  repository: Pick<Repository, 'objects' | 'config'>,
  served: string,
  schedulerOf: (policy: PropagationPolicy) => string = ({ spec }) => spec.schedulerName ?? served,
): Problem[] {
  const { problems, leftOut, bounded } = flattened(repository);
  const foreign = bounded.filter(({ object }) => schedulerOf(object) !== served);
  const why = (policy: PropagationPolicy) =>
    `since ${schedulerOf(policy)} schedules it, and would not keep to a source's clusters. Replace it with a policy that has schedulerName: ${served}.`;
  return [
    ...problems,
    ...leftOut,
    ...templateOrder(repository).problems,
    ...quotaNamesakes(repository),
    ...undividable(repository),
    ...foreign.map((policy) => refusal(policy, why(policy.object))),
  ];
}

import { keyOf, refOf } from '../../api/object.ts';
import { runsOnce, runsToCompletion } from '../../api/ordering.ts';
import type { PropagationPolicy } from '../../api/policy.ts';
import type { Repository, Sourced } from '../../api/repository.ts';
import { groupBy, NONE, remembered } from '../../lib/collections.ts';
import { Catalog } from '../catalog.ts';
import { rankClaims, SelectorIndex } from '../match.ts';
import type { Prerequisite } from '../order/types.ts';
import { flattened, templateOrder } from '../sources/control-plane.ts';

export const keyOfSourced = ({ object }: Pick<Sourced, 'object'>): string => keyOf(refOf(object));

/** Karmada suspends a whole policy, so a rollout has to know what else each one places. */
export interface Suspendable {
  /** By key, the policies and the templates as the control plane has them. */
  readonly policies: ReadonlyMap<string, Sourced<PropagationPolicy>>;
  readonly templates: ReadonlyMap<string, Sourced>;
  /** By a template's key, the key of the policy that places it. */
  readonly policyOf: ReadonlyMap<string, string>;
  /** By a policy's key, the keys of the templates that it places. */
  readonly placedBy: ReadonlyMap<string, readonly string[]>;
  /**
   * The Jobs that run once or that others wait for. One ends only when it has on all its clusters, so it cannot be
   * suspended on any.
   */
  readonly unstagedJobs: ReadonlySet<string>;
}

export const suspendableIn = remembered((repository: Pick<Repository, 'objects' | 'config'>): Suspendable => {
  const catalog = new Catalog(flattened(repository).objects);
  const index = new SelectorIndex(catalog.all('PropagationPolicy', 'ClusterPropagationPolicy'));
  const templates = new Map(catalog.manifests.map((one) => [keyOfSourced(one), one]));
  const policyOf = new Map<string, string>();
  for (const [key, { object }] of templates) {
    const winner = rankClaims(index.matches(object))[0];
    if (winner) policyOf.set(key, keyOfSourced(winner.policy));
  }

  const ordered = [...(templateOrder(repository).order?.values() ?? NONE)];
  const needed = new Set<Prerequisite>(ordered.flatMap(({ needs }) => needs));
  for (const { after } of needed) for (const earlier of after) needed.add(earlier);
  const awaited = new Set([...needed].flatMap(({ members }) => members.map(({ key }) => key)));
  const jobs = [...templates].filter(
    ([key, one]) => runsOnce(one, repository.config) || (runsToCompletion(one.object) && awaited.has(key)),
  );
  return {
    policies: new Map(index.policies.map((one) => [keyOfSourced(one), one])),
    templates,
    policyOf,
    placedBy: groupBy(policyOf.keys(), (key) => policyOf.get(key) as string),
    unstagedJobs: new Set(jobs.map(([key]) => key)),
  };
});

import { keyOf, refOf } from '../api/object.ts';
import { restartsOnChange } from '../api/ordering.ts';
import type { Sourced } from '../api/repository.ts';
import { matchesCluster } from '../api/selectors.ts';
import type { Desired, GateContext } from '../gates/types.ts';
import { groupBy, NONE, remembered } from '../lib/collections.ts';
import { Cache } from '../plan/cache.ts';
import { Catalog } from '../plan/catalog.ts';
import { SelectorIndex } from '../plan/match.ts';
import { withConfigHash } from '../plan/render/restarts.ts';
import { siteOf } from '../plan/render/tailor.ts';
import type { Plan, Rendered } from '../plan/types.ts';

const indexOf = remembered(({ objects, config }: Desired['repository']) => {
  const catalog = new Catalog(objects);
  const cache = new Cache(config.kinds, NONE);
  const overrides = new SelectorIndex(catalog.all('OverridePolicy', 'ClusterOverridePolicy'));
  return { cache, overrides, byKey: groupBy(catalog.manifests, ({ object }) => keyOf(refOf(object))) };
});

/** Renders an object as the commit before gave it to a cluster, which is what runs while a new version waits. */
export function previousCopies({ previous }: Desired, plan: Plan, salt: string | undefined): GateContext['previous'] {
  const fleet = plan.trace?.().context.fleet;
  if (!previous || !fleet) return undefined;
  const { kinds, sources = [] } = previous.config;
  const copyOf = (key: string, cluster: string) => {
    const { cache, overrides, byKey } = indexOf(previous);
    const facts = fleet.byName.get(cluster)?.facts;
    const isAimedHere = ({ sourceName }: Sourced) =>
      facts && matchesCluster(sources.find(({ name }) => name === sourceName)?.clusters, facts);
    const source = byKey.get(key)?.findLast(isAimedHere);
    if (!source) return undefined;
    const cached = cache.objectFor(source);
    const chain = cached.overrides(overrides, cache.noOverrides).chain.on(fleet, cluster);
    return { source, rendered: cached.renderer?.render(chain, siteOf(fleet, cluster), {}) as Rendered };
  };
  return (key, cluster) => {
    const copy = copyOf(key, cluster);
    if (!copy) return undefined;
    const { source, rendered: plain } = copy;
    const configAt = (other: string) => copyOf(other, cluster)?.rendered;
    const rendered = restartsOnChange(source) ? withConfigHash(plain, kinds, configAt, salt) : plain;
    return 'manifest' in rendered ? { source, manifest: rendered.manifest } : undefined;
  };
}

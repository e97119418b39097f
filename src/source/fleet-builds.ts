import { type Capabilities, capabilitiesOf } from '../api/capabilities.ts';
import type { Cluster } from '../api/cluster.ts';
import { isKind } from '../api/kinds.ts';
import { compareText, digest } from '../api/object.ts';
import type { Sourced } from '../api/repository.ts';
import { declaredOn } from '../api/stored.ts';
import { allFinished, obtain, remembered } from '../lib/collections.ts';
import { overlay } from '../plan/fleet/declaration.ts';
import type { Asks } from './build/asks.ts';
import type { Builder } from './build/builder.ts';
import type { Build } from './build/inputs.ts';
import { compareVersions } from './charts/versions.ts';
import type { Reading } from './collect.ts';
import type { ParsedContents } from './manifest.ts';
import { merged } from './renditions.ts';

/** Stands for a cluster of which nothing is known. Helm's own defaults are rendered for it. */
const UNKNOWN: Capabilities = { id: '', apiVersions: [] };

const followsClusters = ({ asks }: ParsedContents) => !!asks && (asks.kubeVersion || asks.apiVersions);

/**
 * Builds again, for each distinct set of the fleet's capabilities, what can tell them apart. It comes second because
 * a build may be what gives the Clusters.
 */
export async function acrossFleet(
  readings: readonly Reading[],
  live: readonly Cluster[],
  builder: Builder,
  root?: readonly Sourced[],
): Promise<{ readings: readonly Reading[]; capabilities?: string[] }> {
  if (!readings.some(({ results }) => results.some(({ loaded }) => followsClusters(loaded)))) return { readings };
  const own = () => readings[0]?.results.flatMap(({ loaded }) => loaded.candidates.map(({ sourced }) => sourced));
  const sets = fleetCapabilities(root ?? own() ?? [], live);
  const again = readings.map(async ({ layout, results }) => {
    const firstBuild = results.length - layout.builds.length;
    const running = results.map(async (result, index) => {
      const build = layout.builds[index - firstBuild];
      if (!build || !followsClusters(result.loaded) || result.loaded.transient) return result;
      return { ...result, loaded: await forEachSet(build, result.loaded, sets, builder) };
    });
    return { layout, results: await allFinished(running) };
  });
  return { readings: await allFinished(again), capabilities: sets.map(({ id }) => id) };
}

/** Those of Git's Clusters and the live ones, as the planner will merge them. The oldest version is first. */
function fleetCapabilities(root: readonly Sourced[], live: readonly Cluster[]): Capabilities[] {
  const named = (clusters: readonly Cluster[]) => new Map(clusters.map((cluster) => [cluster.metadata.name, cluster]));
  const objects = root.map(({ object }) => object);
  const [inGit, onHub] = [named(objects.filter((object) => isKind(object, 'Cluster'))), named(live)];
  const sets = new Map<string, Capabilities>();
  for (const name of new Set([...inGit.keys(), ...onHub.keys()])) {
    const set = capabilitiesOf(overlay(name, inGit.get(name), onHub.get(name), declaredOn(onHub.get(name)))) ?? UNKNOWN;
    sets.set(set.id, set);
  }
  const byAge = (a: Capabilities, b: Capabilities) =>
    Number(!a.kubeVersion) - Number(!b.kubeVersion) ||
    compareVersions(a.kubeVersion ?? '', b.kubeVersion ?? '') ||
    compareText(b.id, a.id);
  return sets.size > 0 ? [...sets.values()].sort(byAge) : [UNKNOWN];
}

const stampOf = remembered((apiVersions: readonly string[]) => digest(apiVersions.join()));

/** As much of a set as a chart can tell, with an id to match. */
function narrowed(set: Capabilities, asks: Asks | undefined): Capabilities {
  const kubeVersion = asks?.kubeVersion ? set.kubeVersion : undefined;
  const apiVersions = asks?.apiVersions ? set.apiVersions : UNKNOWN.apiVersions;
  if (!kubeVersion && apiVersions.length === 0) return UNKNOWN;
  return { id: `${kubeVersion} ${stampOf(apiVersions)}`, kubeVersion, apiVersions };
}

/** `first` is what the build gave with Helm's defaults. */
async function forEachSet(build: Build, first: ParsedContents, sets: readonly Capabilities[], builder: Builder) {
  const { name, cacheKey } = build;
  const started = new Map([[UNKNOWN.id, Promise.resolve(first)]]);
  const running = sets.map(async (set) => {
    const capabilities = narrowed(set, first.asks);
    const variant = { ...build, capabilities, cacheKey: cacheKey && `${cacheKey} ${capabilities.id}` };
    return { set, loaded: await obtain(started, capabilities.id, () => builder.run(variant)) };
  });
  const renders = await allFinished(running);
  const passing = renders.find(({ loaded }) => loaded.transient);
  if (passing) return passing.loaded;
  if (!cacheKey) return merged(first, renders);
  const version = `${cacheKey} across ${digest(sets.map(({ id }) => id).join('\n'))}`;
  return builder.cache.obtain(name, version, async () => merged(first, renders));
}

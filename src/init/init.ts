import { posix } from 'node:path';
import { clusterSpecSchema } from '../api/cluster.ts';
import { textAt } from '../api/fault.ts';
import type { Labels } from '../api/selectors.ts';
import { toYaml } from '../api/yaml.ts';
import { sortedSet } from '../lib/collections.ts';
import { CONFIG_NAME } from '../source/config.ts';
import { below, isWithin, joined, parentOf } from '../source/files.ts';
import { fromArgo } from './argo/argo.ts';
import { toCluster } from './clusters.ts';
import { configText } from './config-text.ts';
import { mapAt } from './fields.ts';
import { fromFlux } from './flux/flux.ts';
import { type Inventory, isOfKind } from './inventory.ts';
import { addContexts } from './kubeconfig.ts';
import { patternFor } from './omit.ts';
import { fromOverlays, isFleetObject } from './overlays.ts';
import type { Proposal } from './proposal.ts';
import { type SettledSource, settle } from './settle.ts';

/** Apart from `clusters`, which Flux reads: it would try to apply a Cluster. */
const OWN_FOLDER = 'berth';

export interface Setup {
  readonly madeFrom: string;
  readonly sources: readonly SettledSource[];
  readonly config: string;
  /** The berth.yaml that is there already. */
  readonly existingConfig?: string;
  readonly clusters: readonly { name: string; file: string; text: string; isFromKubeconfig: boolean }[];
}

/** Works out berth.yaml and the Clusters for a repository. It writes nothing. */
export async function proposeSetup(inventory: Inventory, kubeconfig?: string): Promise<Setup> {
  const { files, clusters, written, notCarried, toCheck } = inventory;
  const declared = written.filter(({ value }) => isOfKind(value, 'cluster.karmada.io', 'Cluster'));
  for (const { value } of declared) {
    const cluster = clusters.add(
      textAt(value, 'metadata', 'name'),
      'repository',
      clusterSpecSchema.safeParse(mapAt(value, 'spec')).data,
    );
    cluster.labels = mapAt(value, 'metadata', 'labels') as Labels;
  }
  if (kubeconfig) await addContexts(inventory, kubeconfig);
  const tools = [await fromFlux(inventory), await fromArgo(inventory)].filter((proposal) => !!proposal);
  const proposals = tools.length > 0 ? tools : [await fromOverlays(inventory)];
  const policyFiles = sortedSet(written.flatMap(({ path, value }) => (isFleetObject(value) ? path : [])));
  const fleetFiles = [joined(files.folder, `${OWN_FOLDER}/`), ...declared.map(({ path }) => path)];
  const sources = settle(
    inventory,
    proposals.flatMap(({ sources }) => sources),
  ).map((one) => sparing(inventory, one, fleetFiles));
  const carried = sources.filter(({ refusal }) => !refusal);

  const read = new Set(carried.flatMap(({ proposed }) => proposed.trial.files));
  const ignore = rootIgnore(
    inventory,
    proposals,
    sources,
    policyFiles.filter((path) => !read.has(files.name(path))),
  );
  const accountedFor = [
    ...proposals.flatMap((one) => one.accountedFor),
    ...read,
    ...policyFiles.map((path) => files.name(path)),
  ];
  const unread = unreadPaths(inventory, new Set(accountedFor), sources);
  if (unread.length > 0) notCarried.add('No source reads these manifests and charts.', ...unread);
  const idle = clusters.all.filter(
    (one) => !carried.some(({ source }) => clusters.matching(source.clusters ?? {}).includes(one)),
  );
  if (carried.length > 0 && idle.length > 0) {
    toCheck.add(
      "No source selects these Clusters. Label them, or name them in a source's clusters.",
      ...idle.map(({ name }) => name),
    );
  }

  const madeFrom = proposals.map((proposal) => proposal.madeFrom).join(' and ');
  const kinds = proposals.flatMap((proposal) => proposal.kinds ?? []);
  return {
    madeFrom,
    sources,
    config: configText({ madeFrom, ignore, sources, kinds, notCarried: notCarried.list() }),
    existingConfig: files
      .under(files.folder)
      .map(({ path }) => files.name(path))
      .find((name) => CONFIG_NAME.test(name)),
    clusters: clusters.all
      .filter(({ from }) => from !== 'repository')
      .map((cluster) => ({
        name: cluster.name,
        file: `${OWN_FOLDER}/clusters/${cluster.name}.yaml`,
        text: toYaml(toCluster(cluster)),
        isFromKubeconfig: cluster.from === 'kubeconfig',
      })),
  };
}

/** Clusters come only from the root, so a source whose folder holds them has to pass over them. */
function sparing({ files, toCheck }: Inventory, settled: SettledSource, paths: readonly string[]): SettledSource {
  const { source } = settled;
  if (source.path === undefined) return settled;
  const folder = posix.join('/', files.folder, source.path).slice(1);
  const patterns = paths.filter((path) => isWithin(path, folder)).map((path) => patternFor(below(folder, path)));
  if (patterns.length === 0) return settled;
  if (source.directory?.recurse || source.kustomize) {
    toCheck.add(
      `Another tool that reads the folder of these sources has to pass over berth.yaml and ${OWN_FOLDER}/.`,
      source.name,
    );
  }
  return { ...settled, source: { ...source, ignore: sortedSet([...(source.ignore ?? []), ...patterns]) } };
}

function rootIgnore(
  { files }: Inventory,
  proposals: readonly Proposal[],
  sources: readonly SettledSource[],
  kept: readonly string[],
) {
  if (!proposals.some(({ keepsRoot }) => keepsRoot)) {
    const others = kept.map((path) => files.name(path)).filter((name) => !isWithin(name, OWN_FOLDER));
    return ['/*', `!/${OWN_FOLDER}/`, ...others.map((name) => `!${patternFor(name)}`)];
  }
  return sources.flatMap(({ refusal, source: { path } }) =>
    refusal && path && path !== '.' ? `${patternFor(path)}/` : [],
  );
}

/** The manifests and charts that nothing accounts for, each as the largest folder that has only such. */
function unreadPaths(
  { files, written, charts }: Inventory,
  accountedFor: Set<string>,
  sources: readonly SettledSource[],
): string[] {
  // What was not built did not say which files it reads.
  const untried = sources
    .filter(({ refusal, proposed }) => refusal || proposed.trial.isRemote)
    .flatMap(({ source }) =>
      [source.path, ...(source.charts ?? []).map(({ path }) => path)].filter((path) => path !== undefined),
    );
  const names = [...written.map(({ path }) => path), ...charts.map((chart) => joined(chart, 'Chart.yaml'))].map(
    (path) => files.name(path),
  );
  const used = [...accountedFor, ...untried];
  const busy = new Set(['']);
  for (const name of used) for (let at = name; !busy.has(at); at = parentOf(at)) busy.add(at);
  const widest = (name: string): string => (busy.has(parentOf(name)) ? name : widest(parentOf(name)));
  return sortedSet(
    names.filter((name) => !busy.has(name) && !untried.some((folder) => isWithin(name, folder))).map(widest),
  );
}

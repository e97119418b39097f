import { textAt } from '../api/fault.ts';
import { karmadaKindOf } from '../api/kinds.ts';
import { canonicalJson, digest, groupOf, keyOf, refOf } from '../api/object.ts';
import { groupBy, sortedSet } from '../lib/collections.ts';
import { Kustomization } from '../source/build/kustomization.ts';
import { RecentCache } from '../source/cache.ts';
import { RemoteCharts } from '../source/charts/remote.ts';
import { baseOf, isWithin, joined, parentOf } from '../source/files.ts';
import { SizeBudget } from '../source/limits.ts';
import { Decryptor } from '../source/sops/decryptor.ts';
import type { Inventory } from './inventory.ts';
import type { Proposal, ProposedSource, SourceSettings, Trial } from './proposal.ts';

const HOLDS_ENVIRONMENTS = /^(overlays?|envs?|environments?|clusters|stages)$/;
const ENVIRONMENT =
  /^(dev|devel|development|test|testing|qa|uat|int|integration|sandbox|local|stage|staging|stg|preprod|prod|prd|production|canary)([-_.].*)?$/;
const SHARED = /^_?(bases?|common|shared|defaults?|components?)$/;

/** A folder that can be deployed by itself. */
interface Deployable {
  readonly folder: string;
  readonly settings: SourceSettings;
  readonly environment?: string;
}

/** A Cluster or a policy: Karmada's kinds, and Berth's own for rollouts. */
export function isFleetObject(value: unknown): boolean {
  const [apiVersion, kind] = [textAt(value, 'apiVersion'), textAt(value, 'kind')];
  return groupOf(apiVersion).endsWith('.karmada.io') || karmadaKindOf({ apiVersion, kind }) !== undefined;
}

/** A rollout policy says when, and not where. */
const mayPlace = (value: unknown) => isFleetObject(value) && !/^Cluster$|RolloutPolicy$/.test(textAt(value, 'kind'));

/** Each kustomization that is no component, with the files that its build takes in. */
export async function kustomizationsIn({ files, kustomizations }: Inventory) {
  const context = {
    files,
    options: {},
    budget: new SizeBudget(),
    parsed: new RecentCache<never>(),
    decryptor: new Decryptor(undefined),
    charts: new RemoteCharts(undefined, undefined, {}),
  };
  const all = await Kustomization.load(context, sortedSet(kustomizations));
  const included = new Set([...all.values()].flatMap(({ includes }) => [...includes]));
  return [...all.values()].flatMap((one) => {
    const inputs = one.closure(all).flatMap((part) => [...part.inputs.values()].map(({ entry }) => entry.path));
    return one.isComponent ? [] : { folder: one.folder, inputs, isIncluded: included.has(one.folder) };
  });
}

/** What a folder's place or name says that it is for. */
function environmentOf(folder: string): string | undefined {
  const names = folder.split('/');
  const index = names.findLastIndex(
    (name, at) => HOLDS_ENVIRONMENTS.test(names[at - 1] ?? '') || ENVIRONMENT.test(name),
  );
  return index < 0 || names.slice(index).some((name) => SHARED.test(name)) ? undefined : names[index];
}

/**
 * A source for each overlay, chart and folder of plain files. Those of an environment go to its clusters. Of the rest,
 * those that give other versions of the same objects are alternatives, and each becomes an environment.
 */
export async function fromOverlays(inventory: Inventory): Promise<Proposal> {
  const { clusters, toCheck, written } = inventory;
  const found = await deployablesIn(inventory);
  const tried = await Promise.all(
    found.map(async (one) => ({ ...one, trial: await inventory.try('overlay', one.settings) })),
  );
  const alternatives = alternativesAmong(tried);
  const hasPolicies = written.some(({ value }) => mayPlace(value));
  const sources: ProposedSource[] = [];
  const leftInRoot: string[] = [];
  for (const one of tried) {
    const { folder, settings, trial } = one;
    const isAlternative = alternatives.has(one);
    const environment = alternatives.get(one) ?? one.environment;
    // Its policies place it already, and as a source it would go everywhere that they do not.
    if (!environment && hasPolicies && !settings.charts) {
      leftInRoot.push(...trial.files);
      continue;
    }
    if (isAlternative)
      toCheck.add(
        'These give other versions of the same objects, so each has a Cluster of its own.',
        inventory.shown(folder),
      );
    const words = folder.split('/').filter((name) => name && !HOLDS_ENVIRONMENTS.test(name));
    const names = [words.slice(-1), words.slice(-2), words].map((last) => last.join('-') || 'default');
    const aim = environment ? { clusters: clusters.ofEnvironment(environment) } : { clusters: [], affinity: {} };
    const subject = `${settings.charts ? 'The chart' : settings.kustomize ? 'The kustomization' : 'The files'} in ${inventory.shown(folder)}`;
    const suffix = settings.charts && one.environment ? `-${one.environment}` : '';
    sources.push({
      id: digest(canonicalJson(settings)),
      names: names.map((name) => name + suffix),
      subject,
      ...aim,
      settings,
      trial,
    });
  }
  if (clusters.all.length === 0 && sources.length > 0) clusters.add('default', 'manifests');
  return { madeFrom: 'overlays, charts and folders', sources, accountedFor: leftInRoot, keepsRoot: hasPolicies };
}

/** Those that cannot share a cluster with the rest of their environment, each with a name for one of its own. */
function alternativesAmong(all: readonly (Deployable & { trial: Trial })[]): Map<Deployable, string> {
  const versions = all.flatMap((one) =>
    one.trial.objects.map(({ object }) => ({ one, object, text: canonicalJson(object) })),
  );
  const byObject = groupBy(versions, ({ object }) => keyOf(refOf(object)));
  const overlaps = [...byObject.values()].flatMap((same) =>
    same.flatMap((a) => same.filter((b) => b !== a).map((b) => ({ ...a, other: b.one, differs: a.text !== b.text }))),
  );
  const isBeside = (one: Deployable, other: Deployable) => !one.environment || one.environment === other.environment;
  // A Namespace that several apps each declare says nothing about them.
  const telling = overlaps.filter(({ object, one, other }) => object.kind !== 'Namespace' && isBeside(one, other));
  const rivals = new Set(telling.filter(({ differs }) => differs).map(({ one }) => one));
  // What is a part of one alternative does not belong on the clusters of all.
  const parts = telling.filter(({ other }) => rivals.has(other)).map(({ one }) => one);
  const chosen = [...new Set([...rivals, ...parts])];
  const nameOf = ({ folder }: Deployable) => baseOf(folder) || 'default';
  const isTaken = (one: Deployable) =>
    overlaps.some(
      (pair) => pair.one === one && pair.differs && [pair.other.environment, nameOf(pair.other)].includes(nameOf(one)),
    );
  return new Map(chosen.map((one) => [one, isTaken(one) ? one.folder : nameOf(one)]));
}

async function deployablesIn(inventory: Inventory): Promise<Deployable[]> {
  const { written, files } = inventory;
  const all = await kustomizationsIn(inventory);
  const outer = all.filter(({ isIncluded }) => !isIncluded);
  const found: Deployable[] = [];
  for (const { folder, isIncluded } of all) {
    // Production may be built on staging, and one app on another beside it. Neither makes that a mere base.
    const hasPeer = outer.some(
      (other) =>
        other.folder !== '' &&
        parentOf(other.folder) === parentOf(folder) &&
        environmentOf(other.folder) === environmentOf(folder),
    );
    const environment = environmentOf(folder);
    const isBase = isIncluded && (SHARED.test(baseOf(folder)) || !(hasPeer || environment === baseOf(folder)));
    if (!isBase) found.push({ folder, environment, settings: { path: inventory.shown(folder), kustomize: {} } });
  }
  for (const folder of inventory.charts) {
    const [manifest] = await inventory.documents(joined(folder, 'Chart.yaml'));
    if (textAt(manifest, 'type') === 'library') continue;
    const path = inventory.shown(folder);
    const variants = files.under(folder).flatMap((entry) => {
      const [, environment = ''] = /^values[-_.](.+)\.ya?ml$/.exec(baseOf(entry.path)) ?? [];
      if (!environment || parentOf(entry.path) !== folder) return [];
      const valuesFiles = [inventory.shown(entry.path)];
      if (ENVIRONMENT.test(environment)) return { folder, environment, settings: { charts: [{ path, valuesFiles }] } };
      inventory.notCarried.add(
        'These values files are not named after an environment, and no source uses them.',
        ...valuesFiles,
      );
      return [];
    });
    found.push(
      ...(variants.length > 0
        ? variants
        : [{ folder, environment: environmentOf(folder), settings: { charts: [{ path }] } }]),
    );
  }
  const taken = new Set(all.flatMap(({ inputs }) => inputs));
  const isLoose = (path: string) =>
    !taken.has(path) && !inventory.kustomizations.some((folder) => isWithin(path, folder));
  for (const [folder, objects] of groupBy(
    written.filter(({ path }) => isLoose(path)),
    ({ path }) => parentOf(path),
  )) {
    const settings = { path: inventory.shown(folder), directory: {} };
    if (objects.some(({ value }) => !isFleetObject(value)))
      found.push({ folder, environment: environmentOf(folder), settings });
  }
  return found;
}

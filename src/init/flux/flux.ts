import type { ObjectPattern } from '../../api/build-settings.ts';
import { textAt } from '../../api/fault.ts';
import { describe, groupOf, refOf } from '../../api/object.ts';
import type { Sourced } from '../../api/repository.ts';
import { isWithin } from '../../source/files.ts';
import { type Inventory, isOfKind } from '../inventory.ts';
import { omitting, patternOf } from '../omit.ts';
import { outermost, type Proposal, type ProposedSource } from '../proposal.ts';
import { BOOTSTRAP_FILE, findEntries, isFluxInstance, isFluxKustomization, KUSTOMIZE_GROUP } from './entries.ts';
import { type FollowedKustomization, followEntry } from './follow.ts';
import { healthKinds } from './health.ts';
import { inFluxOrder } from './order.ts';
import { noteLostFields } from './settings.ts';

const PART_OF = 'app.kubernetes.io/part-of';
const APPLY_ANNOTATIONS = ['ssa', 'reconcile', 'force'].map((name) => `${KUSTOMIZE_GROUP}/${name}`);
const HELM_RELEASES =
  "HelmReleases are delivered as objects, so keep Flux's helm-controller and source-controller on the clusters.";

const objectsOf = (all: readonly FollowedKustomization[]) => all.flatMap(({ source }) => source?.trial.objects ?? []);
const isHelmRelease = ({ object }: Sourced) => isOfKind(object, 'helm.toolkit.fluxcd.io', 'HelmRelease');

/** A source for each Flux Kustomization of each cluster. Undefined if there are none. */
export async function fromFlux(inventory: Inventory): Promise<Proposal | undefined> {
  const { files, notCarried, toCheck } = inventory;
  const walks = [];
  for (const entry of findEntries(inventory)) walks.push({ entry, followed: await followEntry(inventory, entry) });
  if (walks.length === 0) return undefined;
  const sources: ProposedSource[] = [];
  const accountedFor: string[] = [];
  // A folder such as clusters/base is no cluster, but a part of those that include it.
  const clusters = outermost(walks, (from, { entry }) => {
    const own = inventory.written.filter(
      ({ path, value }) => isWithin(path, entry.folder) && isFluxKustomization(value),
    );
    const reached = new Set(objectsOf(from.followed).map(({ file }) => file));
    return own.length > 0 && own.every(({ path }) => reached.has(files.name(path)));
  });
  for (const { entry, followed } of clusters) {
    const names = inventory.clusters.ofEnvironment(entry.environment);
    const releases = objectsOf(followed).filter(isHelmRelease);
    if (releases.length > 0) toCheck.add(HELM_RELEASES);
    const keepsArtifacts = releases.some(
      ({ object }) => textAt(object, 'spec', 'chartRef', 'kind') === 'ExternalArtifact',
    );
    const own: ProposedSource[] = [];
    for (const { kustomization, source, failure = '', missing = [] } of followed) {
      const subject = describe(refOf(kustomization));
      if (!source) {
        notCarried.add(failure, subject);
        continue;
      }
      noteLostFields(inventory, kustomization);
      for (const reference of source.refusal ? [] : missing) {
        notCarried.add(`substituteFrom: ${reference} is not in the repository, so its variables are not set.`, subject);
      }
      for (const sourced of source.trial.objects) {
        for (const key of APPLY_ANNOTATIONS.filter((one) => sourced.object.metadata.annotations?.[one])) {
          notCarried.add(`${key}: Berth applies these objects as it does any other.`, describe(refOf(sourced.object)));
        }
        if (isFluxKustomization(sourced.object) || !ownPattern(sourced, keepsArtifacts)) continue;
        const name = BOOTSTRAP_FILE.test(sourced.file ?? '') ? sourced.file : undefined;
        notCarried.add(
          "Flux's own installation and plumbing are not delivered.",
          name ?? describe(refOf(sourced.object)),
        );
      }
      accountedFor.push(...source.trial.files);
      own.push(...omitting({ ...source, clusters: names }, (sourced) => ownPattern(sourced, keepsArtifacts)));
    }
    sources.push(...inFluxOrder(inventory, followed, own));
  }
  const carried = clusters.flatMap(({ followed }) => followed.flatMap((one) => (one.source ? one.kustomization : [])));
  return { madeFrom: 'Flux Kustomizations', sources, accountedFor, kinds: await healthKinds(inventory, carried) };
}

/** For an object with which Flux installs itself or finds what to apply. Delivering it would have both tools apply. */
function ownPattern({ object, file = '' }: Sourced, keepsArtifacts: boolean): ObjectPattern | undefined {
  if (isFluxKustomization(object)) return { group: KUSTOMIZE_GROUP };
  if (isFluxInstance(object) || (object.kind === 'ArtifactGenerator' && !keepsArtifacts)) {
    return { group: groupOf(object.apiVersion), kind: object.kind };
  }
  if (!BOOTSTRAP_FILE.test(file)) return undefined;
  const isComponent = object.metadata.labels?.[PART_OF] === 'flux';
  return isComponent ? { labelSelector: { matchLabels: { [PART_OF]: 'flux' } } } : patternOf(object);
}

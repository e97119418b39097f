import type { VariablesReference } from '../../api/build-settings.ts';
import { textAt } from '../../api/fault.ts';
import { canonicalJson, describe, digest, type KubeObject, keyOf, refOf, valueAt } from '../../api/object.ts';
import type { Sourced } from '../../api/repository.ts';
import { withValue } from '../../api/values.ts';
import { groupBy } from '../../lib/collections.ts';
import { baseOf } from '../../source/files.ts';
import { listAt } from '../fields.ts';
import type { Inventory } from '../inventory.ts';
import { NotCarried, type ProposedSource, reasonOf, type SourceSettings, type Trial } from '../proposal.ts';
import { type FluxEntry, isFluxKustomization, KUSTOMIZE_GROUP, plainPath } from './entries.ts';
import { locate, type ObjectLookup } from './locate.ts';
import { settingsOf } from './settings.ts';

/** One Kustomization of a cluster, and what came of it. */
export interface FollowedKustomization {
  readonly kustomization: KubeObject;
  /** The Kustomization that builds it, such as `Kustomization flux-system/apps`. */
  readonly parent?: string;
  readonly source?: Omit<ProposedSource, 'clusters'>;
  /** Why it has no source. */
  readonly failure?: string;
  /** The ConfigMaps and Secrets that it takes variables from, and that the cluster does not get from Git. */
  readonly missing?: readonly string[];
}

interface Pending extends Sourced {
  readonly parent?: string;
  /** Its parent writes a Secret's value into it. */
  readonly holdsSecret?: boolean;
}

const MOST_ROUNDS = 5;
const MOST_KUSTOMIZATIONS = 5000;

/**
 * Follows the Kustomizations of one cluster through what each builds. One may need a GitRepository or a ConfigMap
 * that a later one gives, so this goes round again with what the last round found, until nothing changes.
 */
export async function followEntry(inventory: Inventory, entry: FluxEntry): Promise<FollowedKustomization[]> {
  const outline = (all: readonly FollowedKustomization[]) =>
    canonicalJson(all.map(({ source, failure }) => [source?.settings, failure]));
  let known: FollowedKustomization[] = [];
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const [before, found] = [outline(known), await new Round(inventory, entry, known).run()];
    known = found;
    if (outline(found) === before) break;
  }
  return known;
}

class Round {
  readonly #found: FollowedKustomization[] = [];

  constructor(
    private readonly inventory: Inventory,
    private readonly entry: FluxEntry,
    private readonly earlier: readonly FollowedKustomization[],
  ) {}

  async run(): Promise<FollowedKustomization[]> {
    const seen = new Set<string>();
    let wave: Pending[] = [this.#start()];
    while (wave.length > 0) {
      const fresh = [...groupBy(wave, ({ object }) => keyOf(refOf(object)))].filter(([key]) => !seen.has(key));
      for (const [key] of fresh) seen.add(key);
      if (seen.size > MOST_KUSTOMIZATIONS)
        throw new Error(`A cluster is past the limit of ${MOST_KUSTOMIZATIONS} Kustomizations.`);
      const results = await Promise.all(fresh.map(([, [first]]) => this.#follow(first)));
      this.#found.push(...results.map(({ followed }) => followed));
      wave = results.flatMap(({ children }) => children);
    }
    return this.#found;
  }

  /** The Kustomization that the entry's folder has for itself, or the one that flux bootstrap would write. */
  #start(): Sourced {
    const { folder } = this.entry;
    const isOwn = ({ object }: Sourced) =>
      isFluxKustomization(object) &&
      textAt(object, 'spec', 'sourceRef', 'name') === 'flux-system' &&
      plainPath(textAt(object, 'spec', 'path')) === folder;
    const metadata = { name: 'flux-system', namespace: 'flux-system' };
    const spec = { path: folder, sourceRef: { kind: 'GitRepository', name: 'flux-system' } };
    const object = { apiVersion: `${KUSTOMIZE_GROUP}/v1`, kind: 'Kustomization', metadata, spec };
    return this.earlier[0]?.source?.trial.objects.find(isOwn) ?? { object };
  }

  get #sources() {
    return [...this.#found, ...this.earlier].flatMap(({ source }) => source ?? []);
  }

  readonly #lookup: ObjectLookup = (kind, namespace) =>
    this.#sources.flatMap(({ trial }) =>
      trial.objects.flatMap(({ object }) =>
        object.kind === kind && object.metadata.namespace === namespace ? object : [],
      ),
    );

  async #follow(pending: Pending): Promise<{ followed: FollowedKustomization; children: Pending[] }> {
    const { object: kustomization, file, parent } = pending;
    const { name, namespace } = kustomization.metadata;
    try {
      if (pending.holdsSecret || pending.encrypted)
        throw new NotCarried("It has a Secret's value or an encrypted one in it, which berth.yaml must not hold.");
      if (valueAt(kustomization, ['spec', 'kubeConfig']))
        throw new NotCarried('It applies to another cluster, through kubeConfig.');
      const { folder, ignore } = await locate(this.inventory, kustomization, this.#lookup);
      const id = digest(`${this.entry.folder} ${namespace}/${name}`);
      const own = {
        ...(await settingsOf(this.inventory, kustomization, folder)),
        ...(ignore.length > 0 && { ignore }),
      };
      const { settings, missing, isLacking } = this.#withVariables(own, kustomization);
      const trial = await this.#try(id, settings);
      const isUnset = isLacking && trial.warnings.some((warning) => warning.includes('postBuild does not set'));
      const refusal =
        (isUnset && `It needs variables from ${missing.join(' or ')}, which the repository does not have.`) ||
        (valueAt(kustomization, ['spec', 'suspend']) ? 'It is suspended.' : undefined);
      const names = name === 'flux-system' ? [baseOf(folder) || name] : [name, `${namespace}-${name}`];
      const source = { id, names, subject: describe(refOf(kustomization)), file, settings, trial, refusal };
      const children = (await this.#children(id, settings, trial)).map((child) => ({
        ...child,
        parent: source.subject,
      }));
      return { followed: { kustomization, parent, source, missing }, children };
    } catch (error) {
      return { followed: { kustomization, parent, failure: reasonOf(error) }, children: [] };
    }
  }

  /** Points each of `substituteFrom` at the source that delivers it to this cluster. */
  #withVariables(own: SourceSettings, kustomization: KubeObject) {
    const { namespace } = kustomization.metadata;
    const found: VariablesReference[] = [];
    const missing: string[] = [];
    let isLacking = false;
    for (const reference of listAt(kustomization, 'spec', 'postBuild', 'substituteFrom')) {
      const [kind, name] = [textAt(reference, 'kind') as VariablesReference['kind'], textAt(reference, 'name')];
      const key = keyOf({ apiVersion: 'v1', kind, namespace, name });
      const giver = this.#sources.find(({ trial }) => trial.objects.some(({ object }) => keyOf(refOf(object)) === key));
      if (giver) found.push({ kind, name, namespace, source: giver.id });
      else missing.push(describe({ kind, namespace, name }));
      isLacking ||= !giver && !valueAt(reference, ['optional']);
    }
    let settings = found.length > 0 ? withValue(own, ['postBuild', 'substituteFrom'], found) : own;
    // Flux has variables there, so it fills in defaults too.
    if (isLacking) settings = withValue(settings, ['postBuild', 'substituteStrategy'], 'Always');
    return { settings, missing, isLacking };
  }

  #try(id: string, settings: SourceSettings): Promise<Trial> {
    const givers = new Map([[id, settings]]);
    for (const { postBuild } of givers.values()) {
      for (const { source } of postBuild?.substituteFrom ?? []) {
        const giver = this.#sources.find((one) => one.id === source);
        if (giver && !givers.has(giver.id)) givers.set(giver.id, giver.settings);
      }
    }
    return this.inventory.try(
      id,
      settings,
      [...givers].slice(1).map(([name, giver]) => ({ name, ...giver })),
    );
  }

  /** A child that comes out differently without its parent's Secrets has one of their values in it. */
  async #children(id: string, settings: SourceSettings, { objects }: Trial): Promise<Pending[]> {
    const children = objects.filter(({ object }) => isFluxKustomization(object));
    const references = settings.postBuild?.substituteFrom ?? [];
    const substituteFrom = references.filter(({ kind }) => kind !== 'Secret');
    if (children.length === 0 || substituteFrom.length === references.length) return children;
    const postBuild = { ...settings.postBuild, substituteFrom, substituteStrategy: 'Always' as const };
    const without = await this.#try(id, { ...settings, postBuild });
    const harmless = new Set(without.objects.map(({ object }) => canonicalJson(object)));
    return children.map((child) => ({ ...child, holdsSecret: !harmless.has(canonicalJson(child.object)) }));
  }
}

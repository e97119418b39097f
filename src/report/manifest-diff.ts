import { structuredPatch } from 'diff';
import { shareOf } from '../api/divided.ts';
import { mapLeaves, SURROGATE, surrogatesIn } from '../api/encrypted.ts';
import { canonicalJson, isRecord, type KubeObject, type ResourceRef, sameJson, valueAt } from '../api/object.ts';
import { isSecret } from '../api/roles.ts';
import { withValue } from '../api/values.ts';
import { toYaml } from '../api/yaml.ts';
import type { BindingChange, Work } from '../decide/types.ts';
import { groupBy, obtain } from '../lib/collections.ts';
import type { Redactor } from '../lib/redact.ts';
import { CONFIG_HASH_ANNOTATION } from '../plan/render/restarts.ts';
import { partOn } from '../plan/sources/parts.ts';
import type { PlannedBinding } from '../plan/types.ts';

/** One change to a manifest, and every cluster that gets exactly that change. */
export interface ManifestDiff {
  readonly resource: ResourceRef;
  readonly clusters: string[];
  /** Those of its clusters, apart from the root. */
  readonly sources?: string[];
  /** Set when the copies are new on their clusters, and so are compared with the one that runs on this cluster. */
  readonly against?: string;
  /** Unified hunks, with no Secret values. */
  readonly patch: string;
}

/** Finding the shortest diff takes time in the square of its length. Past this, the whole text is shown replaced. */
const LONGEST_EDIT = 2000;

/** A copy's manifest as it would be with another's share of the replicas. A count that an override sets stays. */
function withShareOf(work: Work | undefined, other: Work, path: readonly string[] | undefined): KubeObject | undefined {
  const count = path && valueAt(work?.manifest, path);
  const isShare = path && work?.manifest && count === work.replicas && count !== valueAt(other.manifest, path);
  const isLeftOut = path && valueAt(other.manifest, path) === undefined && work?.cluster === other.cluster;
  return isShare && !isLeftOut ? withValue(work.manifest, path, other.replicas) : work?.manifest;
}

/** How an object's copies change, apart from their share of replicas, which a placement shows better. */
export function manifestDiffs(
  before: BindingChange | undefined,
  after: BindingChange,
  redactor: Redactor,
): ManifestDiff[] {
  const earlier = new Map(before?.works.filter(({ task }) => !task).map((work) => [work.cluster, work]));
  const firstOf = (part: PlannedBinding | undefined) => part?.clusters.find(({ name }) => earlier.has(name))?.name;
  const [anywhere] = earlier.keys();
  const countIn = (manifest?: KubeObject) =>
    after.planned?.replicasPath && valueAt(manifest, after.planned.replicasPath);
  const patches = new Map<string, string>();
  const copies: { name: string; against?: string; patch: string }[] = [];
  for (const work of after.works) {
    const { cluster: name, manifest: next } = work;
    // A copy that arrives is set against one that runs already, which shows what is special about its new cluster.
    const source = earlier.has(name)
      ? name
      : ((after.planned?.parts && firstOf(partOn(after.planned, name))) ?? anywhere);
    const was = earlier.get(source ?? '');
    const previous = withShareOf(was, work, before?.planned?.replicasPath);
    // A hash leaves out the count and a share.
    const isSame = was?.hash === work.hash && countIn(previous) === countIn(next) && !shareOf(next);
    if (!next || isSame) continue;
    const texts = [canonicalJson(previous), canonicalJson(next)];
    if (texts[0] === texts[1]) continue;
    const patch = obtain(patches, texts.join('\n'), () => redactor.text(withoutConfigHash(patchOf(previous, next))));
    copies.push({ name, against: source === name ? undefined : source, patch });
  }
  const { resource } = after;
  return [...groupBy(copies, ({ patch }) => patch).values()].map((group) => ({
    resource,
    clusters: group.map(({ name }) => name),
    against: group.every(({ against }) => against) ? group[0].against : undefined,
    patch: group[0].patch,
  }));
}

function patchOf(before: KubeObject | undefined, after: KubeObject): string {
  const print = (manifest: KubeObject | undefined, compared?: KubeObject) => {
    if (!manifest) return '';
    const shown = JSON.parse(canonicalJson(isSecret(manifest) ? masked(manifest, compared) : manifest));
    return toYaml(withoutSurrogates(shown, compared));
  };
  const [from, to] = [print(before), print(after, before)];
  const patch = structuredPatch('', '', from, to, '', '', { context: 3, maxEditLength: LONGEST_EDIT });
  if (!patch) return ['@@ rewritten @@', ...marked('-', from), ...marked('+', to)].join('\n');
  return patch.hunks
    .flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
      `@@ -${oldLines ? oldStart : 0},${oldLines} +${newStart},${newLines} @@`,
      ...lines,
    ])
    .join('\n');
}

/** Says only whether each encrypted value changed. */
function withoutSurrogates(manifest: KubeObject, earlier: KubeObject | undefined): KubeObject {
  const known = earlier && new Set(surrogatesIn(canonicalJson(earlier)));
  const word = (surrogate: string) => (!known || known.has(surrogate) ? '(encrypted)' : '(encrypted, changed)');
  return mapLeaves(manifest, (leaf) => (typeof leaf === 'string' ? leaf.replace(SURROGATE, word) : leaf));
}

function marked(sign: string, text: string): string[] {
  return text
    .split('\n')
    .slice(0, -1)
    .map((line) => sign + line);
}

/** Keeps a Secret's key names, and whether each value changed. Tools copy values into annotations, so those go too. */
function masked(secret: KubeObject, earlier: KubeObject | undefined): KubeObject {
  const hide = (...path: string[]) => {
    const values = valueAt(secret, path);
    if (!isRecord(values)) return values === undefined ? undefined : '(hidden)';
    const hidden = Object.entries(values).map(([key, value]) => {
      const was = valueAt(earlier, [...path, key]);
      return [key, was === undefined || sameJson(was, value) ? '(hidden)' : '(hidden, changed)'];
    });
    return Object.fromEntries(hidden);
  };
  const metadata = { ...secret.metadata, annotations: hide('metadata', 'annotations') };
  return { ...secret, metadata, data: hide('data'), stringData: hide('stringData') };
}

/** A preview may lack the installation's salt, and the hash could then be guessed at. */
function withoutConfigHash(patch: string): string {
  return patch.replace(new RegExp(`^(.)(\\s*${CONFIG_HASH_ANNOTATION}:) .*$`, 'gm'), (_line, sign, key) =>
    sign === '+' ? `${sign}${key} (its config changed, so its pods restart)` : `${sign}${key} (hidden)`,
  );
}

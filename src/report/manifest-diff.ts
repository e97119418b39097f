import { structuredPatch } from 'diff';
import { canonicalJson, isRecord, type KubeObject, type ResourceRef, valueAt } from '../api/object.ts';
import { isSecret } from '../api/roles.ts';
import { toYaml } from '../api/yaml.ts';
import { groupBy } from '../lib/collections.ts';
import type { Redactor } from '../lib/redact.ts';
import type { Plan, PlannedBinding } from '../plan/types.ts';

/** One change to a manifest, and every cluster that gets exactly that change. */
export interface ManifestDiff {
  readonly resource: ResourceRef;
  readonly clusters: string[];
  /** Set when the copies are new on their clusters, and so are compared with the one that runs on this cluster. */
  readonly against?: string;
  /** Unified hunks, with no Secret values. */
  readonly patch: string;
}

interface Side {
  readonly plan: Plan;
  readonly binding: PlannedBinding | undefined;
}

/** Finding the shortest diff takes time in the square of its length. Past this, the whole text is shown replaced. */
const LONGEST_EDIT = 2000;

function manifestOn({ plan, binding }: Side, cluster: string, replicas?: number): KubeObject | undefined {
  const rendered = binding && plan.render(binding, cluster, replicas);
  return rendered && 'manifest' in rendered ? rendered.manifest : undefined;
}

/** How an object's copies change, apart from their share of replicas, which a placement shows better. */
export function manifestDiffs(before: Side, after: Side, redactor: Redactor): ManifestDiff[] {
  if (!after.binding) return [];
  const earlier = new Set(before.binding?.clusters.map(({ name }) => name));
  const [elsewhere] = earlier;
  const patches = new Map<string, string>();
  const copies: { name: string; against?: string; patch: string }[] = [];
  for (const { name, replicas } of after.binding.clusters) {
    const next = manifestOn(after, name);
    // A copy that arrives is set against one that runs already, which shows what is special about its new cluster.
    const source = earlier.has(name) ? name : elsewhere;
    const previous = source === undefined ? undefined : manifestOn(before, source, replicas);
    if (!next || previous === next) continue;
    const texts = [canonicalJson(previous), canonicalJson(next)];
    if (texts[0] === texts[1]) continue;
    const pair = texts.join('\n');
    const patch = patches.get(pair) ?? redactor.text(patchOf(previous, next));
    patches.set(pair, patch);
    copies.push({ name, against: source === name ? undefined : source, patch });
  }
  const { resource } = after.binding;
  return [...groupBy(copies, ({ patch }) => patch).values()].map((group) => ({
    resource,
    clusters: group.map(({ name }) => name),
    against: group.every(({ against }) => against) ? elsewhere : undefined,
    patch: group[0].patch,
  }));
}

function patchOf(before: KubeObject | undefined, after: KubeObject): string {
  const print = (manifest: KubeObject | undefined, compared?: KubeObject) =>
    manifest ? toYaml(JSON.parse(canonicalJson(isSecret(manifest) ? masked(manifest, compared) : manifest))) : '';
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
      return [key, was === undefined || canonicalJson(was) === canonicalJson(value) ? '(hidden)' : '(hidden, changed)'];
    });
    return Object.fromEntries(hidden);
  };
  const metadata = { ...secret.metadata, annotations: hide('metadata', 'annotations') };
  return { ...secret, metadata, data: hide('data'), stringData: hide('stringData') };
}

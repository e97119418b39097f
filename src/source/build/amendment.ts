import type { KustomizeSettings } from '../../api/build-settings.ts';
import type { Fault } from '../../api/fault.ts';
import { isRecord } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import { defined } from '../../lib/collections.ts';
import { folded } from './references.ts';

/** What a source in berth.yaml adds to the kustomization of its folder. */
export interface Amendment {
  readonly settings: KustomizeSettings;
  /** For a folder that has no kustomization: what one would list. */
  readonly resources?: readonly string[];
  /** An error at a field of `settings`. */
  readonly problemAt: (fault: Fault) => Problem;
}

type KustomizationFields = Record<string, unknown>;

/**
 * Writes the settings into the kustomization itself, as Flux and Argo CD do. An overlay around it would give another
 * result: two prefixes in place of one, and patches that come after its images and replacements.
 */
export function amended(
  kustomization: KustomizationFields,
  { images, replicas, ...settings }: KustomizeSettings,
): KustomizationFields {
  // A source's folder is built even if it calls itself a Component.
  const result = { ...kustomization };
  for (const field of ['apiVersion', 'kind']) delete result[keyIn(result, field)];
  const update = (field: string, change: (own: unknown) => unknown) => {
    const key = keyIn(result, field);
    result[key] = change(result[key]);
  };
  for (const [field, value] of Object.entries(defined(settings))) {
    update(field, (own) => {
      if (Array.isArray(value)) return [own ?? [], value].flat();
      return isRecord(value) && isRecord(own) ? { ...own, ...value } : value;
    });
  }
  for (const image of images ?? []) update('images', (own) => withEntry(own, image));
  for (const replica of replicas ?? []) update('replicas', (own) => withEntry(own, replica));
  return result;
}

const keyIn = (fields: KustomizationFields, name: string) =>
  Object.keys(fields).find((key) => folded(key) === folded(name)) ?? name;

function withEntry(own: unknown, entry: { name: string }): unknown[] {
  const list = [own ?? []].flat();
  const index = list.findIndex((item) => isRecord(item) && item.name === entry.name);
  return index < 0 ? [...list, entry] : list.with(index, entry);
}

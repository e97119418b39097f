import type { ObjectPattern } from '../api/build-settings.ts';
import { canonicalJson, groupOf, type KubeObject } from '../api/object.ts';
import type { Sourced } from '../api/repository.ts';
import { defined } from '../lib/collections.ts';
import type { ProposedSource } from './proposal.ts';

/** The pattern for `ignore` that matches one path alone. */
export const patternFor = (path: string) => `/${path.replace(/[*?[\]{}]/g, '\\$&')}`;

export function patternOf({ apiVersion, kind, metadata: { namespace, name } }: KubeObject): ObjectPattern {
  return defined({ group: groupOf(apiVersion) || undefined, kind, namespace, name });
}

/** The source without the objects that `patternFor` gives a pattern for. Nothing, if those were all that it had. */
export function omitting(
  source: ProposedSource,
  patternFor: (sourced: Sourced) => ObjectPattern | undefined,
  isNeeded = false,
): ProposedSource[] {
  const { settings, trial } = source;
  const patterns = trial.objects.map(patternFor);
  const objects = trial.objects.filter((_, index) => !patterns[index]);
  if (objects.length === trial.objects.length) return [source];
  if (objects.length === 0 && trial.errors.length === 0 && !isNeeded) return [];
  const all = [...(settings.omit ?? []), ...patterns.filter((pattern) => !!pattern)];
  const omit = [...new Map(all.map((pattern) => [canonicalJson(pattern), pattern])).values()];
  return [{ ...source, settings: { ...settings, omit }, trial: { ...trial, objects } }];
}

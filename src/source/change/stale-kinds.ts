import type { Config } from '../../api/config.ts';
import { describe, groupOf, type KubeObject, refOf } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import type { Sourced } from '../../api/repository.ts';
import type { ConfigFile } from '../config.ts';
import type { Change } from './change.ts';

type KindEntry = Config['kinds'][number];

const entryFor = ({ apiVersion, kind }: KubeObject, { kinds }: Config) =>
  kinds.find((entry) => entry.apiVersion === apiVersion && entry.kind === kind);
const isSameGroup = (entry: KindEntry, object: KubeObject) => groupOf(entry.apiVersion) === groupOf(object.apiVersion);
/** A scope holds for every version of its group. */
const matters = (entry: KindEntry, object: KubeObject) =>
  !!(entry.replicasPath || entry.podTemplatePath) || (entry.scope === 'Cluster' && !isSameGroup(entry, object));

/**
 * Finds entries of `kinds` that miss an object by its apiVersion. Such an object has no replica count to divide, so
 * every cluster would run all of it. That is an error where the commit in force had an entry for it.
 */
export function staleKinds(settings: ConfigFile, objects: readonly Sourced[], change: Change | undefined): Problem[] {
  const { config } = settings;
  if (config.kinds.length === 0) return [];
  const listed = new Set(config.kinds.map(({ kind }) => kind));
  const problems = new Map<KindEntry, Problem>();
  for (const sourced of objects) {
    const { object } = sourced;
    if (!listed.has(object.kind) || entryFor(object, config)) continue;
    const old = change?.predecessor(sourced)?.object;
    const earlier = change && old?.kind === object.kind ? entryFor(old, change.inForce.config) : undefined;
    const severity = earlier && matters(earlier, object) ? 'error' : 'warning';
    // An entry of another group is for another project's kind, unless this change moved the object or the entry.
    const hasMoved = (entry: KindEntry) =>
      entry.apiVersion === earlier?.apiVersion ||
      !change?.inForce.config.kinds.some(
        ({ apiVersion, kind }) => apiVersion === entry.apiVersion && kind === entry.kind,
      );
    const entry = config.kinds.find(
      (near) =>
        near.kind === object.kind &&
        matters(near, object) &&
        (isSameGroup(near, object) || (severity === 'error' && hasMoved(near))),
    );
    if (!entry || [severity, 'error'].includes(problems.get(entry)?.severity ?? '')) continue;
    const text =
      `is ${entry.apiVersion}, but that of ${describe(refOf(object))} is ${object.apiVersion}, so this entry does ` +
      `not apply to it. Change both in one commit, or add an entry for ${object.apiVersion}, with no paths if that ` +
      'is meant.';
    const path = ['kinds', config.kinds.indexOf(entry), 'apiVersion'];
    problems.set(entry, { ...settings.problemAt({ path, text }), severity });
  }
  return [...problems.values()];
}

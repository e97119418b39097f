import type { Config } from '../../api/config.ts';
import { each, formatFault, textAt } from '../../api/fault.ts';
import { ANY_OBJECT, BUILT_IN_LISTS, type ListSchema, listsOfCrd, withPodTemplate } from '../../api/list-keys.ts';
import { describe, type KubeObject, refOf, valueAt } from '../../api/object.ts';
import { hasErrors, type Problem } from '../../api/problem.ts';
import { type Repeat, repeatsIn } from '../../api/repeats.ts';
import { lineOfField, type Repository, type Sourced } from '../../api/repository.ts';
import { stepsOf, typeOf } from '../../api/workloads.ts';
import { obtain, remembered } from '../../lib/collections.ts';
import { shouldYield, yieldIfDue } from '../../lib/yield.ts';
import type { Findings } from '../findings.ts';
import type { Change } from './change.ts';

const known = new WeakMap<Sourced, { schema: ListSchema; repeats: readonly Repeat[] }>();
const lines = new WeakMap<Repeat, Pick<Problem, 'line'>>();
const listsOfVersion = remembered((version: object) => listsOfCrd(valueAt(version, ['schema', 'openAPIV3Schema'])));
const listsOfEntry = remembered(({ podTemplatePath }: Config['kinds'][number]) =>
  podTemplatePath ? withPodTemplate(stepsOf(podTemplatePath)) : ANY_OBJECT,
);

/** Names what server-side apply refuses as a duplicate. One that is in force already does no new harm: it warns. */
export async function findRepeatedItems(
  current: Pick<Repository, 'config' | 'objects'>,
  change: Change | undefined,
  findings: Findings,
): Promise<void> {
  const schemaOf = listSchemas(current);
  const repeatsOf = (sourced: Sourced) => {
    const schema = schemaOf(sourced.object);
    const earlier = known.get(sourced);
    if (earlier && earlier.schema === schema) return earlier.repeats;
    const repeats = repeatsIn(sourced.object, schema);
    known.set(sourced, { schema, repeats });
    return repeats;
  };
  // A base with errors lacks its invalid objects, so one that is missing there need not be new.
  const isComplete = !hasErrors(change?.inForce.problems ?? []);
  let count = 0;
  for (const sourced of current.objects) {
    if (++count % 256 === 0 && shouldYield()) await yieldIfDue();
    const repeats = repeatsOf(sourced);
    if (repeats.length === 0) continue;
    const before = change?.before(sourced);
    const old = new Set(before && repeatsOf(before).map(({ id }) => id));
    for (const repeat of repeats) {
      const isNew = change && (before ? !old.has(repeat.id) : isComplete);
      const text = `repeats ${repeat.repeated}, which server-side apply refuses. Remove or change one of the two.`;
      findings.add(isNew ? 'error' : 'warning', () => ({
        file: sourced.file,
        ...obtain(lines, repeat, () => ({ line: lineOfField(sourced, repeat.path) })),
        message: `${describe(refOf(sourced.object))}: ${formatFault({ path: repeat.path, text })}`,
      }));
    }
    await yieldIfDue();
  }
}

/** A CRD decides for its kind. Without one, a pod template is held to the rules of the pods that it makes. */
function listSchemas({ config, objects }: Pick<Repository, 'config' | 'objects'>) {
  let declared: Map<string, object> | undefined;
  const find = (object: KubeObject): ListSchema => {
    const { apiVersion, kind } = object;
    const builtIn = BUILT_IN_LISTS.get(typeOf(object));
    if (builtIn) return builtIn;
    declared ??= crdVersions(objects);
    const version = declared.get(`${apiVersion} ${kind}`);
    if (version) return listsOfVersion(version);
    const entry = config.kinds.find((listed) => listed.apiVersion === apiVersion && listed.kind === kind);
    return entry ? listsOfEntry(entry) : ANY_OBJECT;
  };
  const byKind = new Map<string, Map<string, ListSchema>>();
  return (object: KubeObject) =>
    obtain(
      obtain(byKind, object.kind, () => new Map<string, ListSchema>()),
      object.apiVersion,
      () => find(object),
    );
}

function crdVersions(objects: readonly Sourced[]): Map<string, object> {
  const versions = new Map<string, object>();
  for (const { object } of objects) {
    if (object.kind !== 'CustomResourceDefinition') continue;
    const [group, kind] = [textAt(object, 'spec', 'group'), textAt(object, 'spec', 'names', 'kind')];
    for (const [version] of each(object, 'spec.versions.*')) {
      const name = textAt(version, 'name');
      if (name) versions.set(`${group}/${name} ${kind}`, version as object);
    }
  }
  return versions;
}

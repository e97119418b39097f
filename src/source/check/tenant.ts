import type { Config } from '../../api/config.ts';
import type { EncryptedFile } from '../../api/encrypted.ts';
import { type Fault, formatFault } from '../../api/fault.ts';
import { isKind, KINDS, karmadaKindOf } from '../../api/kinds.ts';
import { describe, type KubeObject, refOf } from '../../api/object.ts';
import type { OverridePolicy } from '../../api/override.ts';
import { errorIn, type Problem } from '../../api/problem.ts';
import { everyForm, lineOfField, type Sourced } from '../../api/repository.ts';
import { isNamespace } from '../../api/roles.ts';
import type { Source } from '../../api/source.ts';
import { ownsNamespace } from '../../api/tenancy.ts';
import { typeOf } from '../../api/workloads.ts';
import { NONE } from '../../lib/collections.ts';
import { overrideRulesOf } from '../../plan/render/overrides.ts';
import { someOf } from '../../plan/words.ts';
import { declaredScopes } from '../collect.ts';
import type { SeparateSource } from '../separate.ts';
import { isWellKnownClusterScoped, KNOWN_KINDS } from './catalog.ts';
import { tenantSizeProblems } from './tenant-size.ts';

/** An edit at one of these pointers could make an object another, which Karmada does not prevent. */
const IDENTITY = /^\/?(apiVersion|kind|metadata(\/(name|namespace))?)?\/?$/;

const outside = ({ name, namespaces = [] }: Source) =>
  `is outside the namespaces of the tenant ${name}: ${someOf(namespaces, 20)}.`;

/** What a tenant has that is not its to have, as far as its own files can tell. The plan finds the rest. */
export function tenantProblems(objects: readonly Sourced[], separate: SeparateSource): Problem[] {
  const { source, root, settings } = separate;
  const scopeOf = scopesIn(root, settings.config);
  const problems = objects.flatMap((sourced) =>
    everyForm(sourced).flatMap((form) => {
      const misplaced = scopeFault(form, scopeOf(form), source);
      return (misplaced ? [misplaced] : [...reachFaults({ ...sourced, object: form }, source)]).map((fault) => {
        const text = fault === misplaced ? fault.text : formatFault(fault);
        return errorIn(sourced.file, `${describe(refOf(form))}: ${text}`, lineOfField(sourced, fault.path));
      });
    }),
  );
  return problems.length > 0 ? problems : tenantSizeProblems(objects, separate);
}

/** Only the root says what is namespaced. */
function scopesIn(root: readonly Sourced[], config: Config): (object: KubeObject) => unknown {
  const declared = declaredScopes(root, config);
  return (object) => {
    const type = typeOf(object);
    const known = KNOWN_KINDS.get(type);
    if (known) return known.clusterScoped ? 'Cluster' : 'Namespaced';
    return declared.get(type) ?? (isWellKnownClusterScoped(type) ? 'Cluster' : undefined);
  };
}

function scopeFault(object: KubeObject, scope: unknown, source: Source): Fault | undefined {
  // It goes to no member, and names its workloads' namespaces itself.
  if (isKind(object, 'WorkloadRebalancer')) return undefined;
  if (scope === undefined) {
    const text = `is of a kind that is not known to be namespaced, so the tenant ${source.name} may not have it. The root can add its CRD, or list it under kinds in berth.yaml with scope: Namespaced.`;
    return { path: ['kind'], text };
  }
  if (scope !== 'Namespaced') {
    const text = `is cluster-scoped, and the tenant ${source.name} may have only namespaced objects. ${insteadOf(object)}`;
    return { path: ['kind'], text };
  }
  if (ownsNamespace(source, object.metadata.namespace)) return undefined;
  return { path: ['metadata', 'namespace'], text: outside(source) };
}

function insteadOf(object: KubeObject): string {
  if (isNamespace(object)) return 'Berth makes its namespaces as needed, and the root may declare them.';
  const local = karmadaKindOf(object)?.replace(/^Cluster/, '') ?? '';
  return local !== object.kind && Object.hasOwn(KINDS, local) ? `Use the kind ${local}.` : 'Move it to the root.';
}

/** Where one of Berth's own kinds names something else. */
function* reachFaults(sourced: Sourced, source: Source): Generator<Fault> {
  const { object } = sourced;
  if (isKind(object, 'WorkloadRebalancer')) {
    for (const [index, { namespace = 'default' }] of object.spec.workloads.entries()) {
      if (!ownsNamespace(source, namespace)) yield { path: ['spec', 'workloads', index], text: outside(source) };
    }
  }
  if (isKind(object, 'PropagationPolicy') || isKind(object, 'OverridePolicy') || isKind(object, 'RolloutPolicy')) {
    for (const [index, { namespace }] of object.spec.resourceSelectors?.entries() ?? NONE) {
      if (namespace && !ownsNamespace(source, namespace))
        yield { path: ['spec', 'resourceSelectors', index, 'namespace'], text: outside(source) };
    }
  }
  if (!isKind(object, 'OverridePolicy')) return;
  for (const { path, overriders } of overrideRulesOf(sourced as Sourced<OverridePolicy>)) {
    const pointers = {
      plaintext: overriders.plaintext?.map((edit) => edit.path),
      fieldOverrider: overriders.fieldOverrider?.map(({ fieldPath }) => fieldPath),
      imageOverrider: overriders.imageOverrider?.map(({ predicate }) => predicate?.path),
    };
    for (const [field, list = []] of Object.entries(pointers)) {
      const index = list.findIndex((pointer) => pointer !== undefined && IDENTITY.test(pointer));
      const text = "could change an object's kind, name or namespace, which a tenant may not do.";
      if (index >= 0) yield { path: [...path, 'overriders', field, index], text };
    }
  }
}

/** With one key for all, a tenant could copy another's encrypted manifest and have a build rename it. */
export function foreignCiphertext(files: readonly EncryptedFile[], source: Source): Problem[] {
  const text = `was encrypted for a namespace that ${outside(source)} Encrypt it anew, with one of those or with none.`;
  return files.flatMap(({ file, namespaces = NONE }) =>
    namespaces.flatMap(({ name, line }) => (ownsNamespace(source, name) ? [] : errorIn(file, text, line))),
  );
}

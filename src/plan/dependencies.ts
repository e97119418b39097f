import { isRecord, keyOf, valueAt } from '../api/object.ts';
import { remembered } from '../lib/collections.ts';
import type { Item } from './item.ts';
import { listAt } from './requests.ts';

type DependencyKind = 'ConfigMap' | 'Secret' | 'PersistentVolumeClaim' | 'ServiceAccount';

export interface Dependency {
  readonly key: string;
  readonly kind: DependencyKind;
  readonly name: string;
  readonly optional: boolean;
}

export const DEPENDENCY_TYPES = new Set(['ConfigMap.', 'Secret.', 'PersistentVolumeClaim.', 'ServiceAccount.']);

type DependencyRef = readonly [kind: DependencyKind, parent: unknown, field: string];

/** What `propagateDeps` sends along with an object. */
export const dependenciesOf = remembered(({ source, type, resource, podSpecPath }: Item): Dependency[] => {
  const object = source?.object;
  const references =
    type === 'Ingress.networking.k8s.io'
      ? listAt(object, 'spec', 'tls').map((tls): DependencyRef => ['Secret', tls, 'secretName'])
      : podReferences(podSpecPath && valueAt(object, podSpecPath), listAt(object, 'spec', 'volumeClaimTemplates'));
  const found = new Map<string, Dependency>();
  for (const [kind, parent, field] of references) {
    const name = valueAt(parent, [field]);
    // Every namespace has its own default ServiceAccount.
    if (typeof name !== 'string' || !name || (kind === 'ServiceAccount' && name === 'default')) continue;
    const key = keyOf({ apiVersion: 'v1', kind, namespace: resource.namespace, name });
    const optional = valueAt(parent, ['optional']) === true && found.get(key)?.optional !== false;
    found.set(key, { key, kind, name, optional });
  }
  return [...found.values()];
});

function* podReferences(pod: unknown, claimTemplates: readonly unknown[]): Generator<DependencyRef> {
  const at = (root: unknown, ...path: string[]) => valueAt(root, path);
  yield ['ServiceAccount', pod, at(pod, 'serviceAccountName') ? 'serviceAccountName' : 'serviceAccount'];
  for (const secret of listAt(pod, 'imagePullSecrets')) yield ['Secret', secret, 'name'];
  for (const container of [...listAt(pod, 'initContainers'), ...listAt(pod, 'containers')]) {
    for (const from of listAt(container, 'envFrom')) {
      yield ['ConfigMap', at(from, 'configMapRef'), 'name'];
      yield ['Secret', at(from, 'secretRef'), 'name'];
    }
    for (const variable of listAt(container, 'env')) {
      yield ['ConfigMap', at(variable, 'valueFrom', 'configMapKeyRef'), 'name'];
      yield ['Secret', at(variable, 'valueFrom', 'secretKeyRef'), 'name'];
    }
  }
  // A StatefulSet's claim template replaces the volume of its name.
  const templated = claimTemplates.map((template) => at(template, 'metadata', 'name'));
  for (const volume of listAt(pod, 'volumes')) {
    if (!isRecord(volume) || templated.includes(volume.name)) continue;
    yield ['ConfigMap', volume.configMap, 'name'];
    yield ['PersistentVolumeClaim', volume.persistentVolumeClaim, 'claimName'];
    for (const part of listAt(volume, 'projected', 'sources')) {
      yield ['ConfigMap', at(part, 'configMap'), 'name'];
      yield ['Secret', at(part, 'secret'), 'name'];
    }
    for (const driver of Object.values(volume)) {
      yield ['Secret', driver, 'secretName'];
      yield ['Secret', at(driver, 'secretRef') ?? at(driver, 'nodePublishSecretRef'), 'name'];
    }
  }
}

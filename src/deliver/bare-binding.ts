import type { Binding } from '../api/binding.ts';
import { KINDS } from '../api/kinds.ts';
import { ON_REMOVAL_ANNOTATION } from '../api/marks.ts';
import { type KubeObject, refOf } from '../api/object.ts';
import { distinctBindingName } from '../plan/names.ts';

/** A binding for an object that no policy placed, which holds just enough for the removal gate. */
export function bareBinding(object: KubeObject): Binding {
  const resource = refOf(object);
  const onRemoval = object.metadata.annotations?.[ON_REMOVAL_ANNOTATION];
  return {
    apiVersion: KINDS.ResourceBinding.apiVersion,
    kind: resource.namespace ? 'ResourceBinding' : 'ClusterResourceBinding',
    metadata: {
      name: distinctBindingName(resource),
      namespace: resource.namespace,
      annotations: onRemoval === undefined ? undefined : { [ON_REMOVAL_ANNOTATION]: onRemoval },
    },
    spec: { resource },
  };
}

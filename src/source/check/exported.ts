import { z } from 'zod';
import { each, textAt } from '../../api/fault.ts';
import { isRecord, type KubeObject, valueAt } from '../../api/object.ts';
import { parseStored } from '../../api/stored.ts';
import { typeOf } from '../../api/workloads.ts';
import type { Path } from '../../api/yaml/syntax.ts';

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
const SERVER_METADATA = `uid resourceVersion generation creationTimestamp deletionTimestamp deletionGracePeriodSeconds
  managedFields selfLink clusterName`.split(/\s+/);
const CONTROLLER_MARK = new RegExp(
  `^(${[
    'deployment.kubernetes.io/(revision|desired-replicas|max-replicas)$',
    'deprecated.daemonset.template.generation$',
    'batch.kubernetes.io/job-tracking$',
    'pv.kubernetes.io/(bind-completed|bound-by-controller)$',
    'volume.(beta.)?kubernetes.io/(storage-provisioner|selected-node|storage-resizer)$',
    'autoscaling.alpha.kubernetes.io/(conditions|current-metrics)$',
    '((cluster)?(propagationpolicy|resourcebinding)|resourcetemplate|work|multiclusterservice).karmada.io/',
    'karmada.io/managed$',
    'berth.dev/(managed|hash)$',
  ].join('|')})`,
);
const JOB_LABELS = ['controller-uid', 'job-name'].flatMap((name) => [name, `batch.kubernetes.io/${name}`]);

/** Only a server gives out these. `creationTimestamp: null` comes from `--dry-run=client` and does not count. */
const cameFromServer = ({ metadata }: KubeObject) => Boolean(metadata.uid || metadata.resourceVersion);

/** Whether `kubectl get` printed something that a controller made, such as a Deployment's ReplicaSet. */
export function isControllersChild(object: KubeObject): boolean {
  return cameFromServer(object) && each(object, 'metadata.ownerReferences.*.controller').some(([is]) => is === true);
}

/** Drops, in place, what a server filled in and what would be wrong on any other. */
export function dropServerFields(object: KubeObject, keepStatus: boolean): void {
  if (cameFromServer(object)) {
    // What kubectl was last told to apply tells a chosen value from an allocated one.
    const declared = parseStored(z.unknown(), object.metadata.annotations?.[LAST_APPLIED]);
    dropAllocations(object, declared);
    delete object.metadata.ownerReferences;
    if (valueAt(declared, ['metadata', 'finalizers']) === undefined) delete object.metadata.finalizers;
    for (const field of ['labels', 'annotations']) {
      dropKeys(object.metadata, field, (key) => CONTROLLER_MARK.test(key));
    }
  }
  if (object.metadata.annotations) dropKeys(object.metadata, 'annotations', (key) => key === LAST_APPLIED);
  for (const field of SERVER_METADATA) if (field in object.metadata) delete object.metadata[field];
  if (!keepStatus && 'status' in object) delete object.status;
}

function dropAllocations(object: KubeObject, declared: unknown): void {
  const drop = (...path: Path) => {
    const parent = valueAt(object, path.slice(0, -1));
    if (isRecord(parent) && valueAt(declared, path) === undefined) delete parent[String(path.at(-1))];
  };
  const spec = isRecord(object.spec) ? object.spec : {};
  switch (typeOf(object)) {
    case 'Service.':
      if (spec.clusterIP !== 'None') drop('spec', 'clusterIP');
      drop('spec', 'clusterIPs');
      drop('spec', 'healthCheckNodePort');
      // Someone may rely on a NodePort Service's ports; with no record of what was asked for, those stay.
      if (declared || spec.type !== 'NodePort')
        for (const [, path] of each(object, 'spec.ports.*.nodePort')) drop(...path);
      break;
    case 'Job.batch':
      if (spec.manualSelector === true) break;
      delete spec.selector;
      for (const parent of [object.metadata, valueAt(spec, ['template', 'metadata'])]) {
        dropKeys(parent, 'labels', (key) => JOB_LABELS.includes(key));
      }
      break;
    case 'PersistentVolumeClaim.':
      if (valueAt(object, ['metadata', 'annotations', 'pv.kubernetes.io/bound-by-controller']))
        drop('spec', 'volumeName');
      break;
    case 'PersistentVolume.':
      for (const field of ['uid', 'resourceVersion']) drop('spec', 'claimRef', field);
      break;
    case 'Pod.':
      drop('spec', 'nodeName');
      break;
    case 'ServiceAccount.':
      if (each(object, 'secrets.*.name').every(([name]) => /-(token|dockercfg)-\w{5}$/.test(textAt(name))))
        drop('secrets');
      break;
  }
}

function dropKeys(parent: unknown, field: string, unwanted: (key: string) => boolean): void {
  if (!isRecord(parent) || !isRecord(parent[field])) return;
  const map = parent[field];
  const keys = Object.keys(map).filter(unwanted);
  for (const key of keys) delete map[key];
  if (keys.length > 0 && Object.keys(map).length === 0) delete parent[field];
}

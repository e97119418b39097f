import { valueAt } from '../../api/object.ts';
import {
  BEHIND,
  byCondition,
  conditionIn,
  failed,
  HEALTHY,
  type HealthRule,
  isBehind,
  progressing,
  reasonOf,
} from './verdict.ts';

const reconciled: HealthRule = (object) => {
  const ready = conditionIn(object.status, 'Ready');
  // No controller will look at this version, so it stays as it was left.
  if (valueAt(object.spec, ['suspend']) === true) {
    return ready && (ready.status === 'True' ? HEALTHY : progressing('Suspended'));
  }
  const stalled = conditionIn(object.status, 'Stalled', 'True');
  if (stalled && !isBehind(object, stalled)) return failed(reasonOf(stalled));
  const verdict = byCondition(object, ready);
  // The status' own generation moves on only when an attempt has ended, so it has no say about one that goes on.
  return verdict === HEALTHY && isBehind(object, object.status) ? BEHIND : verdict;
};

/** One of type `oci` is only an address, and gets no status. */
const helmRepository: HealthRule = (object, replicas) =>
  valueAt(object.spec, ['type']) === 'oci' ? undefined : reconciled(object, replicas);

/** Alerts and Providers have no status either. */
const RECONCILED = {
  'helm.toolkit': ['HelmRelease'],
  'kustomize.toolkit': ['Kustomization'],
  'source.toolkit': ['GitRepository', 'OCIRepository', 'Bucket', 'HelmChart', 'ExternalArtifact'],
  'source.extensions': ['ArtifactGenerator'],
  'image.toolkit': ['ImageRepository', 'ImagePolicy', 'ImageUpdateAutomation'],
  'notification.toolkit': ['Receiver'],
};

export const FLUX_RULES: Record<string, HealthRule> = {
  ...Object.fromEntries(
    Object.entries(RECONCILED).flatMap(([group, kinds]) =>
      kinds.map((kind) => [`${kind}.${group}.fluxcd.io`, reconciled]),
    ),
  ),
  'HelmRepository.source.toolkit.fluxcd.io': helmRepository,
};

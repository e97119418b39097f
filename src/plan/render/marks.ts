import type { KubeObject } from '../../api/object.ts';

/** What Argo CD, Flux, Helm and Karmada know their own objects by. A copy would make them claim or prune Berth's. */
const TRACKING_MARK = new RegExp(
  `^(${[
    'argocd\\.argoproj\\.io/(tracking-id|installation-id|instance)$',
    '(kustomize|helm)\\.toolkit\\.fluxcd\\.io/(name|namespace)$',
    'meta\\.helm\\.sh/release-(name|namespace)$',
    '((cluster)?(propagationpolicy|resourcebinding)|resourcetemplate|work|multiclusterservice)\\.karmada\\.io/',
    'karmada\\.io/managed$',
  ].join('|')})`,
);

export function withoutForeignMarks(object: KubeObject): KubeObject {
  let { metadata } = object;
  for (const field of ['labels', 'annotations'] as const) {
    const all = Object.entries(metadata[field] ?? {});
    const kept = all.filter(([key]) => !TRACKING_MARK.test(key));
    if (kept.length === all.length) continue;
    metadata = { ...metadata, [field]: Object.fromEntries(kept) };
    if (kept.length === 0) delete metadata[field];
  }
  return metadata === object.metadata ? object : { ...object, metadata };
}

import { withoutShare } from './divided.ts';
import { HASH_ANNOTATION, INSTALLATION_ANNOTATION, MANAGED_LABEL } from './marks.ts';
import { canonicalJson, digest, isRecord, type KubeObject } from './object.ts';
import { isSecret } from './roles.ts';
import { withValue } from './values.ts';

export interface Stamped<T> {
  /** With Berth's label and hash, and with no replica count. */
  readonly body: T;
  readonly hash: string;
}

export const MANAGED_SELECTOR = `${MANAGED_LABEL}=true`;

const stamps = new WeakMap<KubeObject, Stamped<KubeObject> & { replicasPath: string }>();

/** Marks a manifest for applying. The count, which an autoscaler may own, and a share are left out of the hash. */
export function stamp<T extends KubeObject>(manifest: T, replicasPath?: readonly string[]): Stamped<T> {
  const known = stamps.get(manifest);
  if (known?.replicasPath === String(replicasPath)) return known as Stamped<KubeObject> as Stamped<T>;
  const plain = withDataOnly(replicasPath ? withValue(manifest, replicasPath, undefined) : manifest);
  const labels = { ...plain.metadata.labels, [MANAGED_LABEL]: 'true' };
  const marked = (hash: string): T => {
    const annotations = { ...plain.metadata.annotations, [HASH_ANNOTATION]: hash };
    return { ...plain, metadata: { ...plain.metadata, labels, annotations } };
  };
  const hash = digest(canonicalJson(withoutShare(marked(''))));
  const stamped = { body: marked(hash), hash, replicasPath: String(replicasPath) };
  stamps.set(manifest, stamped);
  return stamped;
}

/** Says who writes. It is added after the hash, so that an object gains it only with a write that it needs anyway. */
export function signed<T extends KubeObject>(body: T, installation: string): T {
  return withValue(body, ['metadata', 'annotations', INSTALLATION_ANNOTATION], installation);
}

/** The server turns `stringData` into `data` that nobody owns, so edits would go unseen and dropped keys stay. */
function withDataOnly<T extends KubeObject>(manifest: T): T {
  if (!isSecret(manifest) || !isRecord(manifest.stringData)) return manifest;
  const entries = Object.entries(manifest.stringData);
  // Anything but text is the server's to refuse.
  if (entries.some(([, value]) => typeof value !== 'string')) return manifest;
  const encoded = entries.map(([key, value]) => [key, Buffer.from(value as string).toString('base64')]);
  return { ...manifest, stringData: undefined, data: { ...(manifest.data as object), ...Object.fromEntries(encoded) } };
}

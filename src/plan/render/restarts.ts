import { createHmac } from 'node:crypto';
import type { Config } from '../../api/config.ts';
import { canonicalJson, digest, type KubeObject } from '../../api/object.ts';
import type { Sourced } from '../../api/repository.ts';
import { isSecret } from '../../api/roles.ts';
import { stamp } from '../../api/stamp.ts';
import { withValue } from '../../api/values.ts';
import { obtain, remembered } from '../../lib/collections.ts';
import { withUsualPods } from '../companions/references.ts';
import { type Dependency, dependenciesOf } from '../dependencies.ts';
import { itemOf } from '../item.ts';
import type { Rendered } from '../types.ts';
/** On a pod template. It changes when the config that the pods use does, which restarts them. */
export const CONFIG_HASH_ANNOTATION = 'berth.dev/config-hash';

const itemWithPods = (sourced: Sourced, kinds: Config['kinds']) => withUsualPods(itemOf(sourced, kinds));

/** Undefined for a kind with no pod template, a Pod included. */
export function templatePathOf(sourced: Sourced, kinds: Config['kinds']): readonly string[] | undefined {
  const path = itemWithPods(sourced, kinds).podSpecPath?.slice(0, -1);
  return path?.length ? path : undefined;
}

export function configOf(sourced: Sourced, kinds: Config['kinds']): Dependency[] {
  return dependenciesOf(itemWithPods(sourced, kinds)).filter(({ kind }) => kind === 'ConfigMap' || kind === 'Secret');
}

/** Only its data, and the same whether a Secret has `data` or `stringData`. */
const dataOf = remembered((config: KubeObject) => {
  const { data = {}, binaryData = {} } = stamp(config).body;
  return digest(canonicalJson([data, binaryData]), 64);
});

const restartsOf = remembered((_: KubeObject) => new Map<string, Rendered>());

/**
 * A copy whose pods restart when their config changes. `configAt` gives an object of Git's as the same cluster gets
 * it. The salt is the installation's own, so that whoever can read a pod cannot try out guesses at a Secret.
 */
export function withConfigHash(
  rendered: Rendered,
  kinds: Config['kinds'],
  configAt: (key: string) => Rendered | undefined,
  salt = '',
): Rendered {
  if ('held' in rendered) return rendered;
  const sourced = { object: rendered.manifest };
  const path = templatePathOf(sourced, kinds);
  const used = configOf(sourced, kinds).flatMap(({ key, kind, name }) => {
    const config = configAt(key);
    return config ? { key, what: `${kind} ${name}`, config } : [];
  });
  const held = used.find(({ config }) => 'held' in config);
  if (held) return { held: `It restarts when the ${held.what} changes, and that is held.` };
  if (!path || used.length === 0) return rendered;
  const manifests = used.flatMap(({ key, config }) => ('manifest' in config ? { key, manifest: config.manifest } : []));
  const contents = manifests.map(({ key, manifest }) => `${key} ${dataOf(manifest)}`).sort();
  const secret = manifests.some(({ manifest }) => isSecret(manifest)) ? salt : '';
  const hash = createHmac('sha256', secret).update(contents.join()).digest('hex').slice(0, 16);
  return obtain(restartsOf(rendered.manifest), hash, () => ({
    ...rendered,
    manifest: withValue(rendered.manifest, [...path, 'metadata', 'annotations', CONFIG_HASH_ANNOTATION], hash),
  }));
}

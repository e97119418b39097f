import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import pLimit from 'p-limit';
import type { KubeObject } from '../../api/object.ts';
import type { VersionsByDigest } from '../../api/rollout-record.ts';
import { hasStatus } from '../../kube/errors.ts';
import { failureText } from '../../kube/failure.ts';
import type { Informer } from '../../kube/informer.ts';
import { SECRETS } from '../../kube/paths.ts';
import { obtain } from '../../lib/collections.ts';
import type { VersionSource } from '../store.ts';
import { KnownVersions, versionText } from '../versions.ts';
import type { Hub } from './hub.ts';

/** Its value is the digest. These Secrets lack the managed label, or a hub that is a member would report them. */
const VERSION_LABEL = 'berth.dev/version';
const PREFIX = 'berth-version-';
/** A Secret holds a mebibyte. */
const PART_BYTES = 768 * 1024;
const CONCURRENCY = 8;

interface VersionPart {
  readonly digest: string;
  readonly metadata: { readonly name: string; readonly namespace?: string; readonly uid?: string };
  /** How many parts the version has. */
  readonly count: number;
  /** In base64. */
  readonly content: string;
}

const nameOf = (digest: string, index: number) => `${PREFIX}${digest}-${index + 1}`;

/** Undefined for someone else's Secret, whatever its labels. */
function partIn({ metadata: { name, namespace, uid, labels }, data }: KubeObject): VersionPart | undefined {
  const digest = labels?.[VERSION_LABEL];
  if (!digest || !name.startsWith(`${PREFIX}${digest}-`)) return undefined;
  const { parts = '', content = '' } = (data ?? {}) as Record<string, string | undefined>;
  const count = Number(Buffer.from(parts, 'base64').toString());
  return { digest, metadata: { name, namespace, uid }, count, content };
}

/** Rollouts' versions, compressed in Secrets. Until there is one, nothing is asked of the hub. */
export class HubVersions implements VersionSource {
  readonly #known: KnownVersions;
  /** By digest, and then by the Secret's name. */
  readonly #parts = new Map<string, Map<string, VersionPart>>();
  /** The digests whose Secrets have changed since they were read. */
  readonly #changed = new Set<string>();
  /** A commit is checked against the store while a pass reads it too. */
  readonly #inTurn = pLimit(1);
  readonly #writes = pLimit(CONCURRENCY);
  #informer?: Informer<VersionPart | undefined>;

  constructor(private readonly hub: Hub) {
    this.#known = new KnownVersions(hub.runtime.redactor);
  }

  /** Starts to follow the Secrets, if it has not yet. */
  watch(): Informer<VersionPart | undefined> {
    const { hub } = this;
    this.#informer ??= hub.watchOwn(SECRETS, {
      labelSelector: VERSION_LABEL,
      keep: partIn,
      onChange: (now, before) => {
        if (before) this.#parts.get(before.digest)?.delete(before.metadata.name);
        if (now) obtain(this.#parts, now.digest, () => new Map()).set(now.metadata.name, now);
        for (const part of [now, before]) if (part) this.#changed.add(part.digest);
        hub.runtime.replan();
      },
    });
    return this.#informer;
  }

  /** It fails unless all is known, since a list that was refused is not a lost version. */
  async read(areNeeded: boolean): Promise<VersionsByDigest> {
    if (areNeeded) await this.#inStep();
    await this.#inTurn(async () => {
      for (const digest of this.#changed) {
        this.#changed.delete(digest);
        const text = await this.#textOf(digest);
        if (this.#parts.has(digest)) this.#known.found(digest, text);
      }
    });
    return this.#known.readable();
  }

  digests(): Iterable<string> {
    return this.#known.digests();
  }

  async add(versions: VersionsByDigest): Promise<void> {
    await this.hub.runtime.writer.write(undefined, async () => {
      const informer = await this.#inStep();
      await this.#forEach(versions, async ([digest, version]) => {
        const packed = await promisify(gzip)(versionText(digest, version));
        const count = Math.ceil(packed.length / PART_BYTES);
        for (let index = 0; index < count; index++) {
          const content = packed.subarray(index * PART_BYTES, (index + 1) * PART_BYTES);
          informer.put(await this.#apply(digest, index, count, content));
        }
        this.#known.saved(digest, version);
      });
    });
  }

  async remove(digests: readonly string[]): Promise<void> {
    const { client, runtime } = this.hub;
    await runtime.writer.write(undefined, () =>
      this.#forEach(digests, async (digest) => {
        for (const { metadata } of [...(this.#parts.get(digest)?.values() ?? [])]) {
          await client.remove(SECRETS, metadata);
          this.watch().drop(metadata);
        }
        this.#parts.delete(digest);
        this.#known.forget(digest);
      }),
    );
  }

  /** A failure waits for the other writes, so that none is still on its way in the next pass. */
  async #forEach<T>(items: Iterable<T>, write: (item: T) => Promise<void>): Promise<void> {
    const errors: unknown[] = [];
    await this.#writes.map(items, async (item) => {
      if (errors.length === 0) await write(item).catch((error) => errors.push(error));
    });
    if (errors.length > 0) throw errors[0];
  }

  /** With no precondition, so that it also mends a Secret that is damaged or has lost its label. */
  async #apply(digest: string, index: number, count: number, content: Buffer): Promise<KubeObject> {
    const { client, namespace, runtime } = this.hub;
    const metadata = { namespace, name: nameOf(digest, index), labels: { [VERSION_LABEL]: digest } };
    const data = { parts: Buffer.from(String(count)).toString('base64'), content: content.toString('base64') };
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata, data };
    return client.apply(SECRETS, secret).catch((error) => {
      const why = failureText(error, runtime.redactor, { ...secret, ...metadata });
      throw new Error(`Cannot write the Secret ${namespace}/${metadata.name} to the hub: ${why}${this.#advice(error)}`);
    });
  }

  async #inStep(): Promise<Informer<VersionPart | undefined>> {
    const informer = this.watch();
    await this.hub.untilInStep(informer).catch((error) => {
      throw new Error(error.message + this.#advice(informer.error));
    });
    return informer;
  }

  #advice(error: unknown): string {
    return hasStatus(error, 403)
      ? ` Rollouts need the rights list, watch, create, patch and delete on Secrets in ${this.hub.namespace}.`
      : '';
  }

  async #textOf(digest: string): Promise<string | undefined> {
    const parts = this.#parts.get(digest);
    const count = parts?.get(nameOf(digest, 0))?.count ?? 0;
    const pieces: Buffer[] = [];
    for (let index = 0; index < count; index++) {
      const part = parts?.get(nameOf(digest, index));
      if (!part) return undefined;
      pieces.push(Buffer.from(part.content, 'base64'));
    }
    return promisify(gunzip)(Buffer.concat(pieces)).then(String, () => undefined);
  }
}

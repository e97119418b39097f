import { groupOf, type ResourceRef, valueAt } from '../api/object.ts';
import { isCrd } from '../api/roles.ts';
import type { Clock } from '../lib/clock.ts';
import type { LiveObject } from './live-object.ts';
import type { MemberWork } from './work.ts';

/** A large CRD on a busy server takes many seconds to be established. */
const ESTABLISHING_MS = 60_000;
/** A server goes on using the old schema, or none, for a moment after the CRD says otherwise. */
const TAKING_EFFECT_MS = 3000;

/** The CRDs that Berth delivers to one cluster, and whether each has had time to take effect. */
export class Definitions {
  readonly #keys = new Map<string, string>();
  readonly #settledAt = new Map<string, number>();

  constructor(
    private readonly clock: Clock,
    private readonly isUntried: (key: string) => boolean,
  ) {}

  expect(key: string, { resource, manifest }: MemberWork): void {
    if (!isCrd(resource)) return;
    const kind = `${valueAt(manifest, ['spec', 'group'])}/${valueAt(manifest, ['spec', 'names', 'kind'])}`;
    this.#keys.set(kind, key);
  }

  saw(key: string, resource: ResourceRef, now: LiveObject | undefined, before: LiveObject | undefined): void {
    if (!isCrd(resource) || !now || (now.generation === before?.generation && now.health === before?.health)) return;
    this.#settledAt.set(key, this.clock.elapsed() + (now.health === 'Healthy' ? TAKING_EFFECT_MS : ESTABLISHING_MS));
  }

  /** Whether a refusal of this object may only mean that its CRD is on its way. */
  isOnItsWay({ apiVersion, kind }: ResourceRef): boolean {
    const key = this.#keys.get(`${groupOf(apiVersion)}/${kind}`);
    return key !== undefined && (this.isUntried(key) || this.clock.elapsed() < (this.#settledAt.get(key) ?? 0));
  }
}

import { gunzipSync, gzipSync } from 'node:zlib';
import type { Binding } from '../../api/binding.ts';
import { isKind } from '../../api/kinds.ts';
import { canonicalJson, type KubeObject, keyOf, refOf, valueAt } from '../../api/object.ts';
import type { PropagationPolicy } from '../../api/policy.ts';
import type { Repository, Sourced } from '../../api/repository.ts';
import { withValue } from '../../api/values.ts';
import { computeChanges } from '../../changes/changes.ts';
import type { ChangeSet } from '../../changes/types.ts';
import { Dispatcher } from '../../members/dispatch.ts';
import { Member } from '../../members/member.ts';
import { wantOf } from '../../members/want.ts';
import { withoutForeignMarks } from '../../plan/render/marks.ts';
import { boundPolicy } from '../../plan/rules.ts';
import type { Plan, PlannedBinding } from '../../plan/types.ts';
import { bareBinding } from '../bare-binding.ts';
import type { Hub } from '../hub/hub.ts';
import type { HubKind } from '../hub/kind.ts';
import type { Pass } from '../types.ts';

const PLACE = 'the hub';
/** The ConfigMap that records what Berth has applied. */
const LEDGER = 'berth-applied';
const KARMADA_SCHEDULER = 'default-scheduler';
const REPLICAS = ['spec', 'replicas'];

/** Git's policies and templates on a Karmada control plane, which is looked after as one member would be. */
export class Templates {
  readonly member: Member;
  readonly #dispatcher = new Dispatcher(() => this.member);
  readonly #policies: Record<string, HubKind<PropagationPolicy>>;
  readonly #planned = new WeakMap<Sourced, { schedulerName?: string; planned: PlannedBinding }>();
  #ledger?: { stored?: string; json: string; bindings: Binding[] };

  constructor(
    private readonly hub: Hub,
    private readonly schedulerName: string,
  ) {
    const { client, context } = hub;
    const onCopy = (key: string) => this.#dispatcher.isInMotion(key) && context.replan();
    this.member = new Member(PLACE, client, context, onCopy, { federated: true });
    const onChange = (now?: PropagationPolicy, before?: PropagationPolicy) =>
      now?.spec.schedulerName !== before?.spec.schedulerName && context.replan();
    this.#policies = {
      PropagationPolicy: hub.watchKind('PropagationPolicy', { onChange }),
      ClusterPropagationPolicy: hub.watchKind('ClusterPropagationPolicy', { onChange }),
    };
  }

  /** As Git has it. */
  sourceOf(key: string): Sourced | undefined {
    return this.#dispatcher.get(key)?.planned?.source;
  }

  /** As the hub has it. */
  policyOf(binding: Binding): PropagationPolicy | undefined {
    const policy = boundPolicy(binding);
    return this.#policies[policy.kind]?.informer.get(policy);
  }

  /** `isHeld` tells of an object whose change would reach a paused cluster. */
  async apply(repository: Repository, { now, approvals }: Pass, isHeld: (key: string) => boolean): Promise<ChangeSet> {
    const plan: Plan = {
      bindings: repository.objects
        .filter(({ object }) => !isKind(object, 'Cluster'))
        .map((source) => this.#plan(source)),
      clusters: [],
      services: [],
      ingresses: [],
      problems: [],
      render: ({ source }) => ({ manifest: source?.object as KubeObject }),
    };
    const frozen = this.hub.isPaused();
    const changes = computeChanges({
      plan,
      now,
      live: { clusters: [], bindings: this.#recorded().bindings },
      config: repository.config,
      approvals: new Set(approvals),
      gone: (_place, key) => this.member.isGone(key),
    });
    if (!frozen) await this.#record(changes.bindings.flatMap(({ record }) => record ?? []));
    for (const change of changes.bindings) {
      const held = frozen || isHeld(change.key);
      this.#dispatcher.send(change, (action) =>
        wantOf(plan, change, held ? { verb: 'keep', cluster: PLACE, why: 'delivery is paused' } : action),
      );
    }
    this.#dispatcher.retain(changes.bindings);
    return changes;
  }

  /** Karmada refuses any change of a policy's scheduler, so one that exists keeps its own unless Git names one. */
  #schedulerFor(object: KubeObject): string | undefined {
    if (!isKind(object, 'PropagationPolicy') && !isKind(object, 'ClusterPropagationPolicy')) return undefined;
    const existing = this.#policies[object.kind]?.informer.get(object.metadata);
    return (
      object.spec.schedulerName ?? (existing ? (existing.spec.schedulerName ?? KARMADA_SCHEDULER) : this.schedulerName)
    );
  }

  #plan(source: Sourced): PlannedBinding {
    const schedulerName = this.#schedulerFor(source.object);
    const known = this.#planned.get(source);
    if (known && known.schedulerName === schedulerName) return known.planned;
    const clean = withoutForeignMarks(source.object);
    const object = schedulerName ? withValue(clean, ['spec', 'schedulerName'], schedulerName) : clean;
    const resource = refOf(object);
    const clusters = [{ name: PLACE }];
    const planned: PlannedBinding = {
      key: keyOf(resource),
      resource,
      policy: resource,
      source: { ...source, object },
      scheduled: true,
      reason: 'Success',
      message: '',
      cause: '',
      clusters,
      departures: [],
      replicasPath: typeof valueAt(object, REPLICAS) === 'number' ? REPLICAS : undefined,
      // Git is the source of what it declares. What Argo CD or Flux manages is still left alone.
      record: { ...bareBinding(object), spec: { resource, clusters, conflictResolution: 'Overwrite' } },
    };
    this.#planned.set(source, { schedulerName, planned });
    return planned;
  }

  #recorded(): { json: string; bindings: Binding[] } {
    const stored = this.hub.recall(LEDGER).objects;
    if (!this.#ledger || this.#ledger.stored !== stored) {
      const json = stored ? gunzipSync(Buffer.from(stored, 'base64')).toString() : '[]';
      this.#ledger = { stored, json, bindings: JSON.parse(json) };
    }
    return this.#ledger;
  }

  /** Compressed, since a ConfigMap holds only a mebibyte. */
  async #record(records: readonly Binding[]): Promise<void> {
    const json = canonicalJson(records);
    if (json !== this.#recorded().json) await this.hub.remember({ objects: gzipSync(json).toString('base64') }, LEDGER);
  }
}

import type { Binding } from '../api/binding.ts';
import type { Config } from '../api/config.ts';
import { isKind, karmadaKindOf } from '../api/kinds.ts';
import { describe, type ResourceRef, type TypeMeta } from '../api/object.ts';
import { TIERS, tierOf } from '../api/order.ts';
import type { Problem } from '../api/problem.ts';
import { isSecret } from '../api/roles.ts';
import { typeOf } from '../api/workloads.ts';
import type { Desired } from '../gates/types.ts';
import { hasStatus } from '../kube/errors.ts';
import { allFinished } from '../lib/collections.ts';
import { WorkQueue } from '../lib/queue.ts';
import { pathsOf } from '../plan/item.ts';
import { STATE_MAP, TEMPLATES_MAP } from '../state/hub/store.ts';
import { type ClusterView, kindId } from './cluster-view.ts';

const MOST_REPORTED = 50;

/** What Berth writes for its own needs, on a hub that is also a member, and for services across clusters. */
function isBookkeeping({ kind, name }: ResourceRef): boolean {
  if (kind === 'ConfigMap') return [STATE_MAP, TEMPLATES_MAP].includes(name);
  return kind === 'EndpointSlice' || (kind === 'CustomResourceDefinition' && /\.(karmada\.io|berth\.dev)$/.test(name));
}

/** The objects on one cluster that Berth applied, and that no Work accounts for. */
export class Strays {
  /** Whether a search has ever had an answer for each kind of workload, if only a refusal. */
  isSurveyed = false;
  readonly #resources = new Map<string, ResourceRef>();
  /** The kinds that have been listed, so that a copy which was not seen is known not to be there. */
  readonly #listed = new Set<string>();
  readonly #surveys: WorkQueue;
  /** Absent while a survey is due. */
  #kinds?: readonly SurveyedKind[];

  constructor(
    private readonly view: ClusterView,
    private readonly accountedFor: () => readonly ResourceRef[],
  ) {
    this.#surveys = new WorkQueue(view.runtime, { run: () => this.#survey() });
  }

  /** Looks for Berth's objects of these kinds, once after each start, outage and resync. */
  survey(kinds: () => readonly SurveyedKind[]): Promise<void> {
    if (!this.#kinds) {
      this.#kinds = kinds();
      this.#surveys.restart('survey');
    }
    return this.#surveys.tried;
  }

  setReachable(isReachable: boolean): void {
    this.#surveys.setOpen(isReachable);
  }

  resync(): void {
    this.#kinds = undefined;
  }

  stop(): void {
    void this.#surveys.stop();
  }

  /** True if the object has become a stray, or has ceased to be one. */
  note(key: string, resource: ResourceRef, isAccountedFor: boolean): boolean {
    if (isAccountedFor || !this.#isOwn(resource) || isBookkeeping(resource)) return this.#resources.delete(key);
    return this.#resources.size < this.#resources.set(key, resource).size;
  }

  all(): [key: string, resource: ResourceRef][] {
    return [...this.#resources].filter(([, resource]) => this.#isOwn(resource));
  }

  isLacking(resource: ResourceRef): boolean {
    return this.#listed.has(kindId(resource)) && !this.view.seen(resource);
  }

  /** Lists each kind once. One that cannot be listed says nothing either way. If it is a workload's, this fails. */
  async #survey(): Promise<void> {
    if (!this.#kinds) return;
    const look = async ({ replicasPath, ...type }: SurveyedKind) => {
      const served = await this.view.discovery.find(type);
      const informer = served && (await this.view.watch(served, replicasPath));
      if (informer && !informer.filled) throw informer.error;
      this.#listed.add(kindId(type));
    };
    // Read-only credentials seldom reach Secrets.
    const wanted = this.#kinds.filter((kind) => !(this.view.options.readOnly && isSecret(kind)));
    const unlessMinor = (kind: SurveyedKind) => (error: unknown) => {
      if (tierOf(kind, kind.replicasPath !== undefined) === TIERS.workload && !hasStatus(error, 403)) throw error;
    };
    await allFinished(wanted.map((kind) => look(kind).catch(unlessMinor(kind))));
    if (!this.isSurveyed) this.view.runtime.replan();
    this.isSurveyed = true;
    // The watches that this started are kept only where there is something to watch.
    const resources = [...this.accountedFor(), ...this.all().map(([, resource]) => resource)];
    this.view.keepWatching(new Set(resources.map(kindId)));
  }

  problems(): Problem[] {
    const names = this.all()
      .map(([, resource]) => describe(resource))
      .sort();
    const more = names.length > MOST_REPORTED ? [`${names.length - MOST_REPORTED} more objects`] : [];
    return [...names.slice(0, MOST_REPORTED), ...more].map((name) => ({
      severity: 'warning',
      message: `${name} on ${this.view.name}: Berth applied it and has no record of it, so it is neither updated nor removed. Place it there again, or delete it.`,
    }));
  }

  #isOwn(resource: ResourceRef): boolean {
    const seen = this.view.seen(resource);
    return seen?.ownership === 'ours' && !seen.deleting;
  }
}

export type SurveyedKind = TypeMeta & { readonly replicasPath?: readonly string[] };

/** Each kind among these objects. */
export function kindsAmong(objects: readonly TypeMeta[], { kinds }: Config): SurveyedKind[] {
  return Array.from(new Map(objects.map((object) => [kindId(object), object])).values(), ({ apiVersion, kind }) => {
    const type = { apiVersion, kind };
    return { ...type, replicasPath: pathsOf(type, typeOf(type), kinds).replicasPath };
  });
}

export function kindsOnMembers(
  { objects, config }: Desired['repository'],
  bindings: readonly Binding[],
): SurveyedKind[] {
  const delivered = objects.flatMap(({ object }): TypeMeta[] => {
    if (isKind(object, 'MultiClusterIngress')) return [{ apiVersion: 'networking.k8s.io/v1', kind: 'Ingress' }];
    if (isKind(object, 'FederatedHPA')) return [{ apiVersion: 'autoscaling/v2', kind: 'HorizontalPodAutoscaler' }];
    return karmadaKindOf(object) ? [] : [object];
  });
  return kindsAmong([...delivered, ...bindings.map(({ spec }) => spec.resource)], config);
}

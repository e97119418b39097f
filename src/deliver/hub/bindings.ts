import type { Binding, BindingStatus } from '../../api/binding.ts';
import { findCondition } from '../../api/common.ts';
import { describe, keyOf } from '../../api/object.ts';
import { failureText } from '../../kube/failure.ts';
import type { Named } from '../../kube/paths.ts';
import { WorkQueue } from '../../lib/queue.ts';
import { sameTargets } from '../../plan/targets.ts';
import type { PlannedBinding } from '../../plan/types.ts';
import { plainText } from '../../report/terminal.ts';
import { targetsText } from '../../report/words.ts';
import { Events } from './events.ts';
import type { Hub } from './hub.ts';
import { differs, type HubKind } from './kind.ts';

/** Gives a stored binding and what its status should be, or nothing while that is not known. */
export type StatusSource = (key: string) => Promise<{ stored: Binding; status: BindingStatus } | undefined>;

/** Both kinds of binding on the hub, with their statuses written in the background. */
export class Bindings {
  readonly #namespaced: HubKind<Binding>;
  readonly #clusterWide: HubKind<Binding>;
  readonly #events: Events;
  readonly #statuses: WorkQueue;

  constructor(
    private readonly hub: Hub,
    statusOf: StatusSource,
    onStored: (binding: Binding) => void,
  ) {
    const { context } = hub;
    const onChange = (now: Binding | undefined, before: Binding | undefined) => {
      // Of all that a status holds, only these reach the next plan.
      const planned = (binding?: Binding) => binding?.spec.failover?.application ?? binding?.spec.rescheduleTriggeredAt;
      if (differs(now, before) || (planned(now) && now?.status !== before?.status)) context.replan();
      if (now) this.restate(keyOf(now.spec.resource));
      onStored((now ?? before) as Binding);
      context.restate();
    };
    this.#namespaced = hub.watchKind('ResourceBinding', { onChange });
    this.#clusterWide = hub.watchKind('ClusterResourceBinding', { onChange });
    this.#events = new Events(hub);
    this.#statuses = new WorkQueue({
      concurrency: 8,
      run: async (key) => {
        const wanted = await statusOf(key);
        if (wanted)
          this.#tellOfFailures(
            wanted.stored,
            await this.kindOf(wanted.stored.metadata).setStatus(wanted.stored, wanted.status),
          );
        return undefined;
      },
      onFailure: (key, error) =>
        context.log.warn({ key, error: failureText(error, context.redactor) }, 'status not written'),
    });
  }

  get busy(): boolean {
    return this.#statuses.busy || this.#events.busy;
  }

  all(): Binding[] {
    return [...this.#namespaced.informer.values(), ...this.#clusterWide.informer.values()];
  }

  kindOf({ namespace }: Named): HubKind<Binding> {
    return namespace ? this.#namespaced : this.#clusterWide;
  }

  get(named: Named): Binding | undefined {
    return this.kindOf(named).informer.get(named);
  }

  /** Works out one binding's status again. */
  restate(key: string): void {
    this.#statuses.add(key);
  }

  tellOfMove(before: Binding | undefined, stored: Binding, planned: PlannedBinding | undefined): void {
    const [from, to] = [before?.spec.clusters ?? [], stored.spec.clusters ?? []];
    if (from.length === 0 || sameTargets(from, to)) return;
    const move = {
      object: describe(stored.spec.resource),
      from: plainText(targetsText(from)),
      to: plainText(targetsText(to)),
    };
    const cause = planned ? planned.cause : 'it left the plan';
    this.hub.context.log.info({ ...move, cause }, 'moved');
    this.#events.emit(stored, 'Normal', 'Moved', `From ${move.from} to ${move.to}${cause && `: ${cause}`}`);
  }

  resync(): void {
    for (const { spec } of this.all()) this.#statuses.restart(keyOf(spec.resource));
  }

  stop(): void {
    this.#statuses.stop();
  }

  #tellOfFailures(before: Binding, now: Binding): void {
    const known = new Set(failuresOf(before).map(String));
    for (const [reason, message] of failuresOf(now)) {
      if (!known.has(String([reason, message]))) this.#events.emit(now, 'Warning', reason, message);
    }
  }
}

function failuresOf({ status }: Binding): [string, string][] {
  const scheduled = findCondition(status?.conditions, 'Scheduled');
  return [
    ...(scheduled?.status === 'False' ? [['ScheduleFailed', scheduled.message ?? ''] as [string, string]] : []),
    ...(status?.aggregatedStatus ?? [])
      .filter(({ appliedMessage }) => appliedMessage)
      .map(({ clusterName, appliedMessage }): [string, string] => ['ApplyFailed', `${clusterName}: ${appliedMessage}`]),
  ];
}

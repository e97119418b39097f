import type { Binding } from '../../api/binding.ts';
import { isKind } from '../../api/kinds.ts';
import { KARMADA_SCHEDULER } from '../../api/marks.ts';
import { keyOf, refOf } from '../../api/object.ts';
import { ROLLOUT_ANNOTATION } from '../../api/rollout-record.ts';
import { CONTROL_PLANE } from '../../decide/karmada.ts';
import type { KarmadaView } from '../../decide/types.ts';
import { WarningQueue } from '../../kube/failure.ts';
import { idOf } from '../../kube/paths.ts';
import { Backlog } from '../../members/backlog.ts';
import { Dispatcher } from '../../members/dispatch.ts';
import { OwnRules } from '../../members/health/own-rules.ts';
import { Member } from '../../members/member.ts';
import { kindsAmong } from '../../members/strays.ts';
import { boundPolicy } from '../../plan/rules.ts';
import type { PlannedIngress } from '../../plan/types.ts';
import type { Delivery } from '../../reconcile/delivery.ts';
import { eventRecorder } from '../../state/hub/events.ts';
import type { Hub } from '../../state/hub/hub.ts';
import { locationStatus } from '../../traffic/ingress.ts';
import { goneCopies } from '../gone.ts';
import { CatchUp } from './catch-up.ts';

export interface KarmadaOptions {
  readonly schedulerName: string;
  /** False when another controller fills in MultiClusterIngresses' status. */
  readonly ingressStatus: boolean;
}

/** Applies Git to a Karmada control plane, as to one member. Karmada's controllers carry out the recorded bindings. */
export function karmadaDelivery(hub: Hub, { schedulerName, ingressStatus }: KarmadaOptions): Delivery {
  const { client, runtime } = hub;
  const dispatcher = new Dispatcher(() => controlPlane);
  const onCopy = (key: string) => dispatcher.isInMotion(key) && runtime.replan();
  const ownRules = new OwnRules();
  const backlog = new Backlog(runtime.clock);
  const controlPlane: Member = new Member(CONTROL_PLANE, client, runtime, { onCopy, federated: true, backlog });

  const policies = [hub.watchKind('PropagationPolicy'), hub.watchKind('ClusterPropagationPolicy')] as const;
  for (const kind of policies) {
    kind.watch((now, before) => now?.spec.schedulerName !== before?.spec.schedulerName && runtime.replan());
  }
  const catchUp = new CatchUp((binding: Binding) => {
    const policy = boundPolicy(binding);
    return policy.kind.endsWith('PropagationPolicy') ? policies[policy.namespace ? 0 : 1].get(policy) : undefined;
  });

  const ingresses = ingressStatus ? hub.watchKind('MultiClusterIngress', true) : undefined;
  ingresses?.watch(runtime.replan);
  let located = new Map<string, PlannedIngress>();
  const locations = new WarningQueue(runtime, (id) => `Cannot write the status of the MultiClusterIngress ${id}`, {
    async run(id) {
      const planned = located.get(id);
      const stored = planned && ingresses?.get(planned);
      if (stored) await ingresses?.setStatus(stored, { ...stored.status, ...locationStatus(planned) });
    },
  });

  const schedulers = (): KarmadaView => {
    const existing = policies.flatMap((kind) => kind.values());
    const entries = existing.map((one) => [keyOf(refOf(one)), one.spec.schedulerName ?? KARMADA_SCHEDULER] as const);
    return { schedulerName, policySchedulers: new Map(entries) };
  };

  const generationsOf = (records: readonly Binding[]): KarmadaView['generations'] => {
    const staged = records.filter(({ metadata }) => metadata.annotations?.[ROLLOUT_ANNOTATION]);
    return new Map(
      staged.flatMap(({ spec: { resource } }) => {
        const generation = controlPlane.view.seen(resource)?.generation;
        return generation === undefined ? [] : [[keyOf(resource), generation]];
      }),
    );
  };

  return {
    health: 'karmada',
    limits: () => ({ karmada: schedulers() }),
    isInMotion: (key) => dispatcher.isInMotion(key),
    templates: {
      copy: (key) => controlPlane.copy(key),
      generationOf: (resource) => controlPlane.view.seen(resource)?.generation,
    },
    emit: eventRecorder(hub),
    parts: [controlPlane, locations],

    async observe({ revision, repository: { objects, config } }, { bindings, state }) {
      controlPlane.view.judgeBy(await ownRules.of(config));
      const applied = () => objects.flatMap(({ object }) => (isKind(object, 'Cluster') ? [] : object));
      void controlPlane.strays.survey(() => kindsAmong(applied(), config));
      if (revision !== state.revision) catchUp.expectChanges(runtime.clock.elapsed());
      return {
        gone: goneCopies(state.templates ?? [], (_cluster, key) => controlPlane.isGone(key)),
        karmada: {
          ...schedulers(),
          templates: controlPlane.copies(),
          generations: generationsOf(state.templates ?? []),
          ingresses: ingresses?.values(),
          catchingUp: catchUp.isUnderWay(bindings, backlog.isMoving, runtime.clock.elapsed()),
        },
      };
    },

    async dispatch({ plan, templates, paused }) {
      await dispatcher.send(templates?.bindings ?? []);
      located = new Map(paused ? [] : plan.ingresses.map((ingress) => [idOf(ingress), ingress]));
      for (const id of located.keys()) locations.add(id);
    },
  };
}

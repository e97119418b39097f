import { fluxFormOf } from '../api/flux-form.ts';
import type { Problem } from '../api/problem.ts';
import { append } from '../lib/collections.ts';
import { partOn, partsOf } from '../plan/sources/parts.ts';
import type { Plan } from '../plan/types.ts';
import { planError, someOf } from '../plan/words.ts';
import type { Renderable } from './apply-step.ts';

/** For a delivery that leaves the decrypting to Flux. A copy that an override has made unfit for that is held. */
export function keptEncrypted(plan: Plan): { renderable: Renderable; problems: Problem[] } {
  const faultOf = (...[binding, cluster, replicas]: Parameters<Plan['render']>) => {
    const files = partOn(binding, cluster)?.source?.encrypted;
    const rendered = files && plan.render(binding, cluster, replicas);
    const form = rendered && 'manifest' in rendered && fluxFormOf(rendered.manifest, files);
    return typeof form === 'string' ? form : undefined;
  };
  const problems: Problem[] = [];
  for (const binding of plan.bindings) {
    for (const { source, clusters } of partsOf(binding)) {
      if (!source?.encrypted) continue;
      const held = new Map<string, string[]>();
      for (const { name } of clusters) {
        const fault = faultOf(binding, name);
        if (fault) append(held, fault, name);
      }
      for (const [fault, names] of held) {
        problems.push(planError(source, `is held on ${someOf(names)}. ${fault}`, names));
      }
    }
  }
  const render: Plan['render'] = (...copy) => {
    const held = faultOf(...copy);
    return held ? { held, isError: true } : plan.render(...copy);
  };
  return { renderable: { bindings: plan.bindings, render }, problems };
}

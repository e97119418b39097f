import { partOn } from '../plan/sources/parts.ts';
import type { Draft, Step } from './types.ts';

/**
 * A draft as one for each source, so that no environment waits for another. A copy that no source has a say on any
 * more comes last, beside all that stay, since any of them may have taken its place.
 */
export function draftsBySource(draft: Draft): Draft[] {
  const { planned, steps, leaving } = draft;
  if (!planned?.parts) return [draft];
  const owners = new Map(steps.map((step) => [step, partOn(planned, step.cluster)]));
  const own = planned.parts.map((part) => {
    const isOwn = (step: Step) => owners.get(step) === part;
    return { ...draft, planned: part, steps: steps.filter(isOwn), leaving: leaving.filter(isOwn) };
  });
  const abandoned = leaving.filter((step) => !owners.get(step));
  if (abandoned.length === 0) return own;
  return [
    ...own,
    { ...draft, steps: [...steps.filter(({ verb }) => verb === 'apply'), ...abandoned], leaving: abandoned },
  ];
}

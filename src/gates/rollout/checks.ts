import { canonicalJson, digest } from '../../api/object.ts';
import { queryFor } from '../../api/promql.ts';
import type { CheckAnswer, CheckRequest } from '../../api/rollout.ts';
import { NONE } from '../../lib/collections.ts';
import { lackOf } from '../../plan/rollouts/problems.ts';
import type { Stage } from '../../plan/rollouts/stages.ts';
import type { Standing } from './timers.ts';
import type { Rollout, Sight } from './types.ts';

const [SHORTEST_INTERVAL_MS, LONGEST_INTERVAL_MS] = [1000, 30_000];

/** How a healthy cluster stands with its stage's checks. */
export interface CheckVerdict {
  readonly requests: readonly CheckRequest[];
  readonly standing: Standing | 'failed';
  /** Finishes the sentence that the cluster's name begins. */
  readonly why?: string;
  /** When the oldest of its answers was asked for. */
  readonly answeredAt: number;
}

export function checkVerdict({ unit, record }: Rollout, stage: Stage, cluster: string, sight: Sight): CheckVerdict {
  const { checks = NONE, soakMs } = stage;
  const site = sight.siteOf(cluster);
  const lack = checks.map(({ prometheus }) => lackOf(prometheus, site)).find(Boolean);
  if (lack) return { requests: NONE, standing: 'away', why: `cannot be checked, since ${lack}`, answeredAt: 0 };
  const everyMs = Math.min(Math.max(soakMs / 10, SHORTEST_INTERVAL_MS), LONGEST_INTERVAL_MS);
  const asked = checks.map(({ name, prometheus }) => {
    const query = queryFor(prometheus, site);
    const id = digest(canonicalJson([unit.name, record.target, record.attempt, stage.name, query]));
    return { name, request: { id, query, everyMs }, answer: sight.answers?.get(id) };
  });
  const known = {
    requests: asked.map(({ request }) => request),
    answeredAt: Math.min(...asked.map(({ answer }) => answer?.at ?? 0)),
  };
  const having = (outcome?: CheckAnswer['outcome']) => asked.find(({ answer }) => answer?.outcome === outcome);
  const [empty, unanswered, open] = [having('empty'), having('unanswered'), having(undefined)];
  if (empty) return { ...known, standing: 'failed', why: `failed the check ${empty.name}, which gave no data` };
  if (unanswered) {
    return {
      ...known,
      standing: 'bad',
      why: `has no answer to the check ${unanswered.name} (${unanswered.answer?.message})`,
    };
  }
  return open
    ? { ...known, standing: 'pending', why: `has yet to pass the check ${open.name}` }
    : { ...known, standing: 'good' };
}

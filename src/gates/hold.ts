import { describe, digest } from '../api/object.ts';
import { copyId, type Draft, type Hold, type Step, type Wait } from './types.ts';

/** The deletion of one copy. */
export interface Deletion {
  readonly draft: Draft;
  readonly step: Step;
}

/** Why some deletions need a person's word. */
export interface Objection {
  readonly deletions: readonly Deletion[];
  readonly reason: string;
}

/** The id of a set of held things: the same set always has the same one. */
export function holdId(members: readonly string[]): string {
  return digest([...members].sort().join('\n'), 8);
}

export const describeDeletion = ({ step, draft }: Deletion): string => `${describe(draft.resource)} on ${step.cluster}`;

export function holdOver(deletions: readonly Deletion[], reason: string): Hold {
  return {
    id: holdId(deletions.map(({ step, draft }) => copyId(step.cluster, draft.key))),
    reason,
    items: deletions.map(describeDeletion),
  };
}

export function waitForApproval(hold: Hold): Wait {
  return { because: `it waits for approval ${hold.id}`, hold };
}

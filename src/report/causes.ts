import { compareProblems, type Problem } from '../api/problem.ts';
import { groupBy } from '../lib/collections.ts';

/** A few of one cause are each worth their line. */
const MOST_ALIKE = 5;

const HEADING = /^[A-Z][\w-]* \S+: /;
const PARTICULARS =
  /"[^"]*"|\[\d+\]|(?<=\b(?:[A-Z][a-z]+[A-Za-z]*|namespace|cluster|container) )(?!(?:is|has|of)\b)[a-z0-9][\w.:/-]*(?<![.:])/g;

/** A message without the names in it, so that those of one cause are equal. */
const causeOf = ({ message }: Problem) => message.replace(HEADING, '').replace(PARTICULARS, '');

/** Keeps the first of many problems that have one cause, with how many there are. */
export function byCause(problems: readonly Problem[]): (Problem & { alike?: number })[] {
  return [...groupBy(problems, causeOf).values()]
    .flatMap((group) => (group.length > MOST_ALIKE ? { ...group[0], alike: group.length } : group))
    .sort(compareProblems);
}

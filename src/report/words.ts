import type { Target } from '../api/binding.ts';
import { shareText } from '../api/divided.ts';
import type { ResourceRef } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import { didYouMean } from '../api/suggest.ts';
import { sumOf } from '../lib/collections.ts';
import type { ClusterShares } from '../plan/autoscaling/shares.ts';
import { shareOn } from '../plan/autoscaling/shares.ts';
import { code, joined, type Omission, type Text } from './document.ts';
import { counted, number } from './figures.ts';

export { counted, notShown, number, percent } from './figures.ts';

export function duration(milliseconds: number): string {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  if (seconds < 120) return counted(seconds, 'second');
  if (seconds < 2 * 3600) return counted(Math.floor(seconds / 60), 'minute');
  if (seconds < 48 * 3600) return counted(Math.floor(seconds / 3600), 'hour');
  return counted(Math.floor(seconds / 86_400), 'day');
}

export function shortRevision(revision: string): string {
  return revision.slice(0, 8);
}

export function replicasOf(targets: readonly Target[]): number {
  return sumOf(targets, (target) => target.replicas);
}

export function objectText({ kind, namespace, name }: Pick<ResourceRef, 'kind' | 'namespace' | 'name'>): Text {
  return [`${kind} `, code(namespace ? `${namespace}/${name}` : name)];
}

/** The first of many things, and how many more there are. */
export function some<T>(values: readonly T[], text: (value: T) => Text, most = 12): Text {
  const rest = values.length - most;
  const first = joined(values.slice(0, most).map(text));
  if (rest <= 0) return first;
  const omission: Omission = {
    omitted: ` and ${number(rest)} more`,
    // Only the fleet page asks for it.
    get rest() {
      return values.slice(most).flatMap((value) => [', ', text(value)]);
    },
  };
  return [first, omission];
}

export function namesText(names: readonly string[]): Text {
  return some(names, code);
}

/** A placement, such as `ash 2, birch 1`. */
export function targetsText(targets: readonly Target[], most?: number): Text {
  if (!targets.length) return 'nowhere';
  return some(targets, ({ name, replicas }) => [code(name), replicas === undefined ? '' : ` ${replicas}`], most);
}

/** The same, with each cluster's share of a divided autoscaler or budget: `ash (2 to 8 replicas)`. */
export function placesText(targets: readonly Target[], shares: ClusterShares | undefined): Text {
  if (!shares || !targets.length) return targetsText(targets);
  return some(targets, ({ name }) => {
    const share = shareText(shareOn(shares, name) ?? {});
    return [code(name), share && ` (${share})`];
  });
}

/** A long placement is narrowed to the clusters where it differs from another, so that the change stays in sight. */
export function changedTargetsText(targets: readonly Target[], other: readonly Target[]): Text {
  const shares = new Map(other.map(({ name, replicas }) => [name, replicas]));
  const changed = targets.filter(({ name, replicas }) => !shares.has(name) || shares.get(name) !== replicas);
  const same = targets.length - changed.length;
  if (same < 3) return targetsText(targets);
  return changed.length ? [targetsText(changed), ` and ${number(same)} others`] : counted(same, 'cluster');
}

export function placeText({ file, line }: Pick<Problem, 'file' | 'line'>): Text {
  return file ? code(line ? `${file}:${line}` : file) : '';
}

/** For a name that a user typed and the fleet does not have. */
export function noSuch(noun: string, name: string, known: readonly string[]): string {
  const choices = `${known.slice(0, 20).join(', ') || 'none'}${known.length > 20 ? ' and more' : ''}`;
  return `There is no ${noun} ${JSON.stringify(name)}.${didYouMean(name, known) || ` There are: ${choices}.`}`;
}

/** A name comes from a repository, and people paste the command into a shell. */
export const shellWord = (text: string): string =>
  /^\w[\w./@-]*$/.test(text) ? text : `'${text.replaceAll("'", String.raw`'\''`)}'`;

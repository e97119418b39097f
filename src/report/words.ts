import type { Target } from '../api/binding.ts';
import { shareText } from '../api/divided.ts';
import type { ResourceRef } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import { didYouMean } from '../api/suggest.ts';
import { sumOf } from '../lib/collections.ts';
import type { ClusterShares } from '../plan/autoscaling/shares.ts';
import { shareOn } from '../plan/autoscaling/shares.ts';
import { type Block, code, joined, type Text } from './document.ts';

/** `en-US` digit groups, without the cost of loading a locale. */
export function number(value: number): string {
  return String(value).replace(/\B(?=(\d{3})+$)/g, ',');
}

export function counted(count: number, noun: string): string {
  const plural = `${noun.replace(/s$/, 'se').replace(/([^aeiou])y$/, '$1ie')}s`;
  return `${number(count)} ${count === 1 ? noun : plural}`;
}

export function duration(milliseconds: number): string {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  if (seconds < 120) return counted(seconds, 'second');
  if (seconds < 2 * 3600) return counted(Math.floor(seconds / 60), 'minute');
  if (seconds < 48 * 3600) return counted(Math.floor(seconds / 3600), 'hour');
  return counted(Math.floor(seconds / 86_400), 'day');
}

export function percent(share: number | undefined): string {
  return share === undefined ? '' : `${Math.round(share * 100)}%`;
}

export function shortRevision(revision: string): string {
  return revision.slice(0, 8);
}

/** Says how much of a list or table was left out, if any was. */
export function notShown(block: Block): string | undefined {
  if (!('items' in block) || !block.total || block.total === block.items.length) return undefined;
  return `${number(block.total - block.items.length)} of ${counted(block.total, block.noun)} not shown.`;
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
  return [joined(values.slice(0, most).map(text)), rest > 0 ? ` and ${number(rest)} more` : ''];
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

/** Numbers in words. The fleet page's script has these too, so they import no code. */
import type { Block } from './document.ts';

/** `en-US` digit groups, without the cost of loading a locale. */
export function number(value: number): string {
  return String(value).replace(/\B(?=(\d{3})+$)/g, ',');
}

export function counted(count: number, noun: string): string {
  const plural = `${noun.replace(/s$/, 'se').replace(/([^aeiou])y$/, '$1ie')}s`;
  return `${number(count)} ${count === 1 ? noun : plural}`;
}

export function percent(share: number | undefined): string {
  return share === undefined ? '' : `${Math.round(share * 100)}%`;
}

/** Says how much of a list or table was left out, if any was. */
export function notShown(block: Block): string | undefined {
  if (!('items' in block) || !block.total || block.total === block.items.length) return undefined;
  return `${number(block.total - block.items.length)} of ${counted(block.total, block.noun)} not shown.`;
}

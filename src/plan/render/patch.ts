import { isRecord, valueAt } from '../../api/object.ts';

export type Operator = 'add' | 'remove' | 'replace';

const INDEX = /^(0|[1-9]\d*)$/;

export function pointerOf(path: readonly string[]): string {
  return path.map((step) => `/${step.replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');
}

/**
 * One JSON Patch operation, as a copy that shares all it does not change. rfc6902's own would need a deep copy for
 * each cluster, and skips keys such as `constructor`, which a ConfigMap may have.
 */
export function patched<T>(root: T, path: readonly string[], operator: Operator, value?: unknown): T {
  const edit = (node: unknown, depth: number): unknown => {
    const step = path[depth] as string;
    const last = depth === path.length - 1;
    const adding = last && operator === 'add';
    const child = () => (last ? value : edit(valueAt(node, [step]), depth + 1));
    if (Array.isArray(node)) {
      const index = adding && step === '-' ? node.length : INDEX.test(step) ? Number(step) : Infinity;
      if (adding && index <= node.length) return node.toSpliced(index, 0, value);
      if (index < node.length)
        return last && operator === 'remove' ? node.toSpliced(index, 1) : node.with(index, child());
    } else if (isRecord(node) && (adding || Object.hasOwn(node, step))) {
      if (!last || operator !== 'remove') return { ...node, [step]: child() };
      const { [step]: _, ...rest } = node;
      return rest;
    }
    throw new Error(`there is no ${pointerOf(path.slice(0, depth + 1))}`);
  };
  return edit(root, 0) as T;
}

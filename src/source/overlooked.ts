import type { Problem } from '../api/problem.ts';
import type { RecentCache } from './cache.ts';
import { asUnreadable, type Files, Unreadable } from './files.ts';
import type { Unlisted } from './scan.ts';
import { decode } from './text.ts';

const KARMADA_OBJECT = /apiVersion["']?: *["']?(\w+\.karmada\.io|berth\.dev)\//;

/** Finds Clusters and policies that were saved under a kustomization and never added to it. */
export async function overlooked(unlisted: readonly Unlisted[], files: Files, known: RecentCache<boolean>) {
  const problems: Problem[] = [];
  for (const { entry, kustomization } of unlisted) {
    if (!(await known.obtain(entry.path, files.versionOf(entry), () => hasKarmadaObject(files, entry)))) continue;
    const message = `is not read, since ${kustomization} does not list it. Add it to resources there, or to ignore in berth.yaml.`;
    problems.push({ severity: 'warning', file: files.name(entry.path), message });
  }
  return problems;
}

async function hasKarmadaObject(files: Files, entry: Unlisted['entry']): Promise<boolean> {
  const bytes = await files.read(entry).catch(asUnreadable);
  return !(bytes instanceof Unreadable) && KARMADA_OBJECT.test(decode(bytes));
}

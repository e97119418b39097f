import type { Problem } from '../api/problem.ts';
import { RecentCache } from './cache.ts';
import { type Files, Unreadable } from './files.ts';
import type { Unlisted } from './scan.ts';
import { decode } from './text.ts';

const KARMADA_OBJECT = /apiVersion["']?: *["']?\w+\.karmada\.io\//;

/** Finds Clusters and policies that were saved under a kustomization and never added to it. */
export class Overlooked {
  readonly #known = new RecentCache<{ isKarmada: boolean }>();

  async among(unlisted: readonly Unlisted[], files: Files): Promise<Problem[]> {
    const problems: Problem[] = [];
    for (const { entry, kustomization } of unlisted) {
      const version = files.versionOf(entry);
      const { isKarmada } =
        this.#known.get(entry.path, version) ??
        this.#known.keep(entry.path, version, { isKarmada: await hasKarmadaObject(files, entry) });
      if (!isKarmada) continue;
      const message = `is not read, since ${kustomization} does not list it. Add it to resources there, or to ignore in berth.yaml.`;
      problems.push({ severity: 'warning', file: files.name(entry.path), message });
    }
    this.#known.finishRead();
    return problems;
  }
}

async function hasKarmadaObject(files: Files, entry: Unlisted['entry']): Promise<boolean> {
  try {
    return KARMADA_OBJECT.test(decode(await files.read(entry)));
  } catch (error) {
    if (error instanceof Unreadable) return false;
    throw error;
  }
}

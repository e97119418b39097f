import { availableParallelism } from 'node:os';
import pLimit from 'p-limit';
import { obtain } from '../../lib/collections.ts';
import type { RecentCache } from '../cache.ts';
import type { ParsedContents } from '../manifest.ts';
import { type Build, type BuildContext, runBuild } from './inputs.ts';

const BUILDS_AT_ONCE = Math.min(4, availableParallelism());

/** Runs the builds of one read, a few at a time, unless an earlier read has their result. */
export class Builder {
  readonly #limit = pLimit(BUILDS_AT_ONCE);
  /** Sources that share a path share its builds. */
  readonly #started = new Map<string, Promise<ParsedContents>>();

  constructor(
    private readonly context: BuildContext,
    readonly cache: RecentCache<ParsedContents>,
  ) {}

  run(build: Build): Promise<ParsedContents> {
    const { context, cache } = this;
    const { name, cacheKey } = build;
    return this.#limit(async () => {
      // Once the budget is spent, this stops the builds that were waiting.
      context.budget.spend();
      const meter = context.budget.meter();
      const run = () => runBuild(build, context, meter);
      let loaded = cacheKey ? (cache.get(name, cacheKey) ?? (await obtain(this.#started, cacheKey, run))) : await run();
      if (cacheKey && !loaded.transient) loaded = cache.keep(name, cacheKey, loaded);
      meter(loaded.size);
      return loaded;
    });
  }
}

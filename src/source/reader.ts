import { availableParallelism } from 'node:os';
import pLimit from 'p-limit';
import { DEFAULT_CONFIG } from '../api/config.ts';
import { compareText } from '../api/object.ts';
import { hasErrors, type Problem } from '../api/problem.ts';
import type { Repository } from '../api/repository.ts';
import { shouldYield, yieldIfDue } from '../lib/yield.ts';
import { findBuilds } from './build/builds.ts';
import { type Build, type BuildContext, type Documents, runBuild } from './build/inputs.ts';
import { RecentCache } from './cache.ts';
import { Change } from './change/change.ts';
import { emptiedSources } from './change/emptied.ts';
import { leftBehind } from './change/orphans.ts';
import { findRepeatedItems } from './change/repeated-items.ts';
import { staleKinds } from './change/stale-kinds.ts';
import { findStaleSelectors } from './change/stale-selectors.ts';
import { collect, type NamedSource } from './collect.ts';
import { settingsIn } from './config.ts';
import { asUnreadable, Files, Unreadable } from './files.ts';
import { Findings } from './findings.ts';
import { BYTES_ONLY, MAX_FILES, type Meter, SizeBudget, TooLarge, tooManyFiles } from './limits.ts';
import { LoadedSource, readManifest } from './manifest.ts';
import type { ReaderOptions } from './options.ts';
import { overlooked } from './overlooked.ts';
import { FileScan } from './scan.ts';
import type { Tree, TreeEntry } from './tree.ts';

export interface ReadOptions {
  /** The folder of the tree that is the source. Kustomizations and charts may reach the rest of the tree. */
  readonly folder?: string;
  /** What the commit in force gave, so that a change which would harm what runs is an error. */
  readonly inForce?: Repository;
  /** This very commit is in force, perhaps since before a limit was lowered. */
  readonly isInForce?: boolean;
  readonly onProgress?: (done: number, total: number) => void;
}

const BUILDS_AT_ONCE = Math.min(4, availableParallelism());

/** Turns trees into objects. It keeps what recent reads parsed and built, so reading a similar tree is quick. */
export class Reader {
  readonly #loaded = new RecentCache<LoadedSource>();
  readonly #overlooked = new RecentCache<boolean>();
  readonly #documents = new RecentCache<Documents>();

  constructor(private readonly options: ReaderOptions = {}) {}

  /** Throws when the tree cannot be listed. Whatever is wrong inside it is among the problems. */
  async read(tree: Tree, options: ReadOptions = {}): Promise<Repository> {
    const files = new Files(tree, await tree.list());
    let tooLarge = false;
    try {
      if (files.entries.length > MAX_FILES) throw tooManyFiles();
      await files.enter(options.folder ?? '.');
      return await this.#read(files, options);
    } catch (error) {
      if (error instanceof Unreadable) return refusal(error.problem, error.transient);
      if (!(error instanceof TooLarge)) throw error;
      tooLarge = true;
      return refusal({ severity: 'error', message: error.message });
    } finally {
      for (const cache of [this.#loaded, this.#documents, this.#overlooked]) cache.finishRead(tooLarge);
    }
  }

  async #read(files: Files, { inForce, isInForce, onProgress }: ReadOptions): Promise<Repository> {
    const budget = new SizeBudget(isInForce ? BYTES_ONLY : undefined);
    const context: BuildContext = { files, options: this.options, budget, parsed: this.#documents };
    const settings = await settingsIn(files);
    const scan = await new FileScan(files, settings.ignores).run();
    const { builds, inputs, used, nested, problems: buildProblems } = await findBuilds(context, scan, settings);
    const { manifests, skipped, unlisted, parts } = scan.divide(inputs);
    let done = 0;
    const advance = () => onProgress?.(++done, manifests.length + builds.length);
    const results = [
      ...(await this.#readFiles(manifests, context, advance)),
      ...(await this.#build(builds, context, advance)),
    ];
    const { objects, problems, sources, has } = await collect(results, settings.config);
    for (const { loaded } of results) {
      if (loaded.problems.length > 0) problems.push(...loaded.problems);
      if (loaded.skipped.length > 0) skipped.push(...loaded.skipped);
    }
    for (const problem of await overlooked(unlisted, files, this.#overlooked)) problems.push(problem);
    const layoutProblems = [...settings.problems, ...scan.problems, ...buildProblems];
    const findings = new Findings();
    findings.addAll([...layoutProblems, ...problems]);
    const current = { config: settings.config, objects };
    const change = inForce && new Change(inForce, current);
    // A comparison is left out where another error may be the cause, which refuses the commit in any case.
    const isWhole = !findings.hasErrors;
    if (!hasErrors(layoutProblems)) findings.addAll(leftBehind(nested, results, current.config, change));
    if (change && isWhole) {
      const passedOn = (path: string) => used.has(path) && !builds.some(({ name }) => name === files.name(path));
      findings.addAll(await emptiedSources(change.inForce, { files, settings, passedOn, sources, has }));
      await findStaleSelectors(change, findings);
    }
    findings.addAll(staleKinds(settings, objects, change));
    await findRepeatedItems(current, change, findings);
    return {
      ...current,
      problems: findings.list(),
      skipped: skipped.sort((a, b) => compareText(a.file, b.file)),
      sources,
      parts,
      transient: files.failedToRead || results.some(({ loaded }) => loaded.transient),
    };
  }

  /** All bytes are counted before any are parsed: they lie outside the heap, so a refusal costs little. */
  async #readFiles(entries: TreeEntry[], { files, budget }: BuildContext, advance: () => void): Promise<NamedSource[]> {
    const results: NamedSource[] = [];
    const unparsed: { entry: TreeEntry; bytes: Uint8Array; meter: Meter }[] = [];
    const take = (source: string, loaded: LoadedSource, meter = budget.meter()) => {
      meter(loaded.size);
      results.push({ source, loaded });
      advance();
    };
    for (const entry of entries) {
      const cached = this.#loaded.get(entry.path, files.versionOf(entry));
      if (cached) {
        take(files.name(entry.path), cached);
        continue;
      }
      const bytes = await files.read(entry).catch(asUnreadable);
      if (bytes instanceof Unreadable) take(files.name(entry.path), LoadedSource.failed([bytes.problem]));
      else {
        const meter = budget.meter();
        meter({ bytes: bytes.length, values: 0, objects: 0 });
        unparsed.push({ entry, bytes, meter });
      }
      if (shouldYield()) await yieldIfDue();
    }
    for (let next = unparsed.pop(); next; next = unparsed.pop()) {
      const { entry, bytes, meter } = next;
      const source = files.name(entry.path);
      const loaded = await readManifest(source, bytes, meter);
      take(source, this.#loaded.keep(entry.path, files.versionOf(entry), loaded), meter);
      if (shouldYield()) await yieldIfDue();
    }
    return results.sort((a, b) => compareText(a.source, b.source));
  }

  async #build(builds: Build[], context: BuildContext, advance: () => void): Promise<NamedSource[]> {
    const limit = pLimit(BUILDS_AT_ONCE);
    const buildOne = async (build: Build): Promise<NamedSource> => {
      const { name, cacheKey } = build;
      // Once the budget is spent, this stops the builds that were waiting.
      context.budget.spend();
      const meter = context.budget.meter();
      let loaded = (cacheKey && this.#loaded.get(name, cacheKey)) || (await runBuild(build, context, meter));
      if (cacheKey && !loaded.transient) loaded = this.#loaded.keep(name, cacheKey, loaded);
      meter(loaded.size);
      advance();
      return { source: name, loaded };
    };
    const running = builds.map((build) => limit(buildOne, build));
    await Promise.allSettled(running);
    return Promise.all(running);
  }
}

function refusal(problem: Problem, transient = false): Repository {
  return { config: DEFAULT_CONFIG, objects: [], problems: [problem], skipped: [], transient };
}

import { availableParallelism } from 'node:os';
import pLimit from 'p-limit';
import { DEFAULT_CONFIG } from '../api/config.ts';
import { compareText } from '../api/object.ts';
import { compareProblems, type Problem } from '../api/problem.ts';
import type { Repository } from '../api/repository.ts';
import { shouldYield, yieldIfDue } from '../lib/yield.ts';
import { findBuilds } from './build/builds.ts';
import { type Build, type BuildContext, type Documents, runBuild } from './build/inputs.ts';
import { RecentCache } from './cache.ts';
import { collect, type NamedSource } from './collect.ts';
import { settingsIn } from './config.ts';
import { asUnreadable, Files, Unreadable } from './files.ts';
import { emptiedSources } from './in-force.ts';
import { MAX_FILES, SizeBudget, TooLarge, tooManyFiles } from './limits.ts';
import { LoadedSource, readManifest } from './manifest.ts';
import type { ReaderOptions } from './options.ts';
import { overlooked } from './overlooked.ts';
import { FileScan } from './scan.ts';
import type { Tree, TreeEntry } from './tree.ts';

interface ReadOptions {
  /** The folder of the tree that is the source. Kustomizations and charts may reach the rest of the tree. */
  readonly folder?: string;
  /** What the commit in force gave, so that a file which has lost its objects is noticed. */
  readonly inForce?: Repository;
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
    try {
      if (files.entries.length > MAX_FILES) throw tooManyFiles();
      await files.enter(options.folder ?? '.');
      return await this.#read(files, options);
    } catch (error) {
      if (error instanceof Unreadable) return refusal(error.problem, error.transient);
      if (error instanceof TooLarge) return refusal({ severity: 'error', message: error.message });
      throw error;
    } finally {
      for (const cache of [this.#loaded, this.#documents, this.#overlooked]) cache.finishRead();
    }
  }

  async #read(files: Files, { inForce, onProgress }: ReadOptions): Promise<Repository> {
    const context: BuildContext = { files, options: this.options, budget: new SizeBudget(), parsed: this.#documents };
    const settings = await settingsIn(files);
    const scan = await new FileScan(files, settings.ignores).run();
    const { builds, inputs, problems: buildProblems } = await findBuilds(context, scan, settings);
    const { manifests, skipped, unlisted } = scan.divide(inputs);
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
    const found = [...settings.problems, ...scan.problems, ...buildProblems, ...problems];
    const passedOn = (path: string) => inputs.has(path) && !builds.some(({ name }) => name === files.name(path));
    const emptied = await emptiedSources(inForce, { files, settings, passedOn, sources, has, problems: found });
    return {
      config: settings.config,
      objects,
      problems: distinct([...found, ...emptied]),
      skipped: skipped.sort((a, b) => compareText(a.file, b.file)),
      sources,
      transient: files.failedToRead || results.some(({ loaded }) => loaded.transient),
    };
  }

  /** All bytes are counted before any are parsed: they lie outside the heap, so a refusal costs little. */
  async #readFiles(entries: TreeEntry[], { files, budget }: BuildContext, advance: () => void): Promise<NamedSource[]> {
    const results: NamedSource[] = [];
    const unparsed: { entry: TreeEntry; bytes: Uint8Array }[] = [];
    const take = (source: string, loaded: LoadedSource, counted = 0) => {
      budget.spend(loaded.bytes - counted);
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
        budget.spend(bytes.length);
        unparsed.push({ entry, bytes });
      }
      if (shouldYield()) await yieldIfDue();
    }
    for (let next = unparsed.pop(); next; next = unparsed.pop()) {
      const { entry, bytes } = next;
      const source = files.name(entry.path);
      const loaded = await readManifest(source, bytes);
      take(source, this.#loaded.keep(entry.path, files.versionOf(entry), loaded), bytes.length);
      if (shouldYield()) await yieldIfDue();
    }
    return results.sort((a, b) => compareText(a.source, b.source));
  }

  async #build(builds: Build[], { files, budget }: BuildContext, advance: () => void): Promise<NamedSource[]> {
    const limit = pLimit(BUILDS_AT_ONCE);
    const buildOne = async (build: Build): Promise<NamedSource> => {
      const { name, cacheKey } = build;
      // Once the budget is spent, this stops the builds that were waiting.
      budget.spend(0);
      let loaded = (cacheKey && this.#loaded.get(name, cacheKey)) || (await runBuild(build, files));
      if (cacheKey && !loaded.transient) loaded = this.#loaded.keep(name, cacheKey, loaded);
      budget.spend(loaded.bytes);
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

/** Overlays that share a base share its problems. */
function distinct(problems: Problem[]): Problem[] {
  const sorted = problems.sort(compareProblems);
  return sorted.filter((problem, index) => index === 0 || compareProblems(sorted[index - 1] as Problem, problem) !== 0);
}

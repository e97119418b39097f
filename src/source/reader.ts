import { availableParallelism } from 'node:os';
import pLimit from 'p-limit';
import { DEFAULT_CONFIG } from '../api/config.ts';
import { fluxProblems } from '../api/flux-problems.ts';
import { compareText } from '../api/object.ts';
import { hasErrors, type Problem } from '../api/problem.ts';
import type { Repository } from '../api/repository.ts';
import { NONE, obtain, sumOf } from '../lib/collections.ts';
import { shouldYield, yieldIfDue } from '../lib/yield.ts';
import { type Build, type BuildContext, type Documents, runBuild } from './build/inputs.ts';
import { RecentCache } from './cache.ts';
import { Change } from './change/change.ts';
import { emptiedFiles } from './change/emptied.ts';
import { leftBehind } from './change/orphans.ts';
import { findRepeatedItems } from './change/repeated-items.ts';
import { staleKinds } from './change/stale-kinds.ts';
import { findStaleSelectors } from './change/stale-selectors.ts';
import { type Collected, collect, type NamedContents, type Reading } from './collect.ts';
import { settingsIn } from './config.ts';
import { asUnreadable, Files, Unreadable } from './files.ts';
import { Findings } from './findings.ts';
import { finish } from './finish/finish.ts';
import { findLayouts, type Layout } from './layout.ts';
import { BYTES_ONLY, MAX_FILES, type Meter, SizeBudget, TooLarge, tooManyFiles } from './limits.ts';
import { Contents, readManifest } from './manifest.ts';
import type { ReaderOptions } from './options.ts';
import { overlooked } from './overlooked.ts';
import { Decryptor } from './sops/decryptor.ts';
import type { Tree, TreeEntry } from './tree.ts';

export interface ReadOptions {
  /** The folder of the tree to read. Kustomizations and charts may reach the rest of the tree. */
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
  readonly #loaded = new RecentCache<Contents>();
  readonly #overlooked = new RecentCache<boolean>();
  readonly #documents = new RecentCache<Documents>();
  readonly #decryptor: Decryptor;

  constructor(private readonly options: ReaderOptions = {}) {
    this.#decryptor = new Decryptor(options.sops);
  }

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
      this.#decryptor.finishRead();
    }
  }

  async #read(files: Files, { inForce, isInForce, onProgress }: ReadOptions): Promise<Repository> {
    const budget = new SizeBudget(isInForce ? BYTES_ONLY : undefined);
    const context: BuildContext = {
      files,
      options: this.options,
      budget,
      parsed: this.#documents,
      decryptor: this.#decryptor,
    };
    const settings = await settingsIn(files);
    const layouts = await findLayouts(context, settings);
    const readings = await this.#load(layouts, context, onProgress);
    const collected = await collect(await finish(readings, settings, this.#loaded, budget), settings.config);
    const results = collected.flatMap(({ results }) => results);
    const problems = collected.flatMap(({ problems }) => problems);
    const skipped = layouts.flatMap(({ skipped }) => skipped);
    for (const { loaded } of results) {
      if (loaded.problems.length > 0) problems.push(...loaded.problems);
      if (loaded.skipped.length > 0) skipped.push(...loaded.skipped);
    }
    const unlisted = layouts.flatMap(({ unlisted }) => unlisted);
    for (const problem of await overlooked(unlisted, files, this.#overlooked)) problems.push(problem);
    const layoutProblems = [...settings.problems, ...layouts.flatMap(({ problems }) => problems)];
    const encrypted = [...new Set(results.flatMap(({ loaded }) => loaded.encrypted))];
    this.#decryptor.keepUsed(encrypted);
    const findings = new Findings();
    findings.addAll([...layoutProblems, ...problems]);
    const current = { config: settings.config, objects: collected.flatMap(({ objects }) => objects) };
    if (this.options.sops === 'verify') findings.addAll(fluxProblems({ ...current, encrypted }));
    const change = inForce && new Change(inForce, current);
    // A comparison is left out where another error may be the cause, which refuses the commit in any case.
    const isWhole = !findings.hasErrors;
    if (!hasErrors(layoutProblems))
      findings.addAll(collected.flatMap((one) => leftBehind(one, current.config, change)));
    if (change && isWhole) {
      findings.addAll(await emptiedFiles(change.inForce, collected, files));
      await findStaleSelectors(change, findings);
    }
    findings.addAll(staleKinds(settings, current.objects, change));
    await findRepeatedItems(current, change, findings);
    return {
      ...current,
      problems: findings.list(),
      skipped: [...new Map(skipped.map((one) => [`${one.file}\0${one.reason}`, one])).values()].sort((a, b) =>
        compareText(a.file, b.file),
      ),
      origins: new Map(collected.map(({ layout, origins }) => [layout.source?.name, keysByFile(origins)])),
      parts: new Map(layouts.flatMap(({ parts }) => [...parts])),
      encrypted,
      incomplete: results.flatMap(({ name, loaded }) => (loaded.isIncomplete ? name : [])),
      transient: files.failedToRead || results.some(({ loaded }) => loaded.transient),
    };
  }

  async #load(
    layouts: readonly Layout[],
    context: BuildContext,
    onProgress: ReadOptions['onProgress'],
  ): Promise<Reading[]> {
    const total = sumOf(layouts, ({ manifests, builds }) => manifests.length + builds.length);
    let done = 0;
    const advance = () => onProgress?.(++done, total);
    const raw: NamedContents[][] = [];
    for (const { manifests } of layouts) raw.push(await this.#readFiles(manifests, context, advance));
    const built = await this.#build(
      layouts.flatMap(({ builds }) => builds),
      context,
      advance,
    );
    return layouts.map((layout, index) => ({
      layout,
      results: [...(raw[index] ?? NONE), ...built.splice(0, layout.builds.length)],
    }));
  }

  /** All bytes are counted before any are parsed: they lie outside the heap, so a refusal costs little. */
  async #readFiles(
    entries: readonly TreeEntry[],
    { files, budget, decryptor }: BuildContext,
    advance: () => void,
  ): Promise<NamedContents[]> {
    const results: NamedContents[] = [];
    const unparsed: { entry: TreeEntry; bytes: Uint8Array; meter: Meter }[] = [];
    const take = (name: string, loaded: Contents, meter = budget.meter()) => {
      meter(loaded.size);
      results.push({ name, loaded });
      advance();
    };
    for (const entry of entries) {
      const cached = this.#loaded.get(entry.path, files.versionOf(entry));
      if (cached) {
        take(files.name(entry.path), cached);
        continue;
      }
      const bytes = await files.read(entry).catch(asUnreadable);
      if (bytes instanceof Unreadable) take(files.name(entry.path), Contents.failed([bytes.problem]));
      else {
        const meter = budget.meter();
        meter({ bytes: bytes.length, values: 0, objects: 0 });
        unparsed.push({ entry, bytes, meter });
      }
      if (shouldYield()) await yieldIfDue();
    }
    for (let next = unparsed.pop(); next; next = unparsed.pop()) {
      const { entry, bytes, meter } = next;
      const name = files.name(entry.path);
      const loaded = await readManifest(name, bytes, decryptor, meter);
      take(name, loaded.transient ? loaded : this.#loaded.keep(entry.path, files.versionOf(entry), loaded), meter);
      if (shouldYield()) await yieldIfDue();
    }
    return results.sort((a, b) => compareText(a.name, b.name));
  }

  async #build(builds: Build[], context: BuildContext, advance: () => void): Promise<NamedContents[]> {
    const limit = pLimit(BUILDS_AT_ONCE);
    // Sources that share a path share its builds.
    const started = new Map<string, Promise<Contents>>();
    const buildOne = async (build: Build): Promise<NamedContents> => {
      const { name, cacheKey } = build;
      // Once the budget is spent, this stops the builds that were waiting.
      context.budget.spend();
      const meter = context.budget.meter();
      const run = () => runBuild(build, context, meter);
      let loaded = cacheKey
        ? (this.#loaded.get(name, cacheKey) ?? (await obtain(started, cacheKey, run)))
        : await run();
      if (cacheKey && !loaded.transient) loaded = this.#loaded.keep(name, cacheKey, loaded);
      meter(loaded.size);
      advance();
      return { name, loaded };
    };
    const running = builds.map((build) => limit(buildOne, build));
    await Promise.allSettled(running);
    return Promise.all(running);
  }
}

function refusal(problem: Problem, transient = false): Repository {
  return { config: DEFAULT_CONFIG, objects: [], problems: [problem], skipped: [], transient };
}

function keysByFile(origins: Collected['origins']): Map<string, string[]> {
  return new Map(Array.from(origins, ([file, given]) => [file, given.map(({ key }) => key)]));
}

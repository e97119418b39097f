import type { Cluster } from '../api/cluster.ts';
import { DEFAULT_CONFIG } from '../api/config.ts';
import { fluxProblems } from '../api/flux-problems.ts';
import { compareText } from '../api/object.ts';
import { distinctProblems, hasErrors, type Problem } from '../api/problem.ts';
import type { Repository } from '../api/repository.ts';
import { isSeparate, isTenant } from '../api/tenancy.ts';
import { allFinished, NONE, sumOf } from '../lib/collections.ts';
import { shouldYield, yieldIfDue } from '../lib/yield.ts';
import { Builder } from './build/builder.ts';
import type { BuildContext, Documents } from './build/inputs.ts';
import { RecentCache } from './cache.ts';
import { Change } from './change/change.ts';
import { emptiedFiles } from './change/emptied.ts';
import { leftBehind } from './change/orphans.ts';
import { findRepeatedItems } from './change/repeated-items.ts';
import { staleKinds } from './change/stale-kinds.ts';
import { findStaleSelectors } from './change/stale-selectors.ts';
import { type ChartLock, lockIn } from './charts/lock.ts';
import type { ChartSurvey } from './charts/relock.ts';
import { type RemoteChartOptions, RemoteCharts } from './charts/remote.ts';
import { foreignCiphertext, tenantProblems } from './check/tenant.ts';
import { type Collected, collect, type NamedContents, type Reading } from './collect.ts';
import type { ConfigFile } from './config.ts';
import { settingsIn } from './config.ts';
import { asUnreadable, Files, Unreadable } from './files.ts';
import { Findings } from './findings.ts';
import { finish } from './finish/finish.ts';
import { acrossFleet } from './fleet-builds.ts';
import { findLayouts, type Layout, sourceLayout } from './layout.ts';
import { BYTES_ONLY, MAX_FILES, type Meter, SizeBudget, TooLarge, tenantBudget, tooManyFiles } from './limits.ts';
import { ParsedContents, readManifest } from './manifest.ts';
import type { ReaderOptions } from './options.ts';
import { overlooked } from './overlooked.ts';
import { leftUntold } from './renditions.ts';
import type { RootRepository, SeparateSource } from './separate.ts';
import { filesOf, separateSourcesOf, tenantsIn, withoutTenants } from './separate.ts';
import { Decryptor } from './sops/decryptor.ts';
import type { Tree, TreeEntry } from './tree.ts';

export interface ReadOptions extends RemoteChartOptions {
  /** The folder of the tree to read. Kustomizations and charts may reach the rest of the tree. */
  readonly folder?: string;
  /** What the commit in force gave, so that a change which would harm what runs is an error. */
  readonly inForce?: Repository;
  /** This very commit is in force, perhaps since before a limit was lowered. */
  readonly isInForce?: boolean;
  /** The live Clusters. Charts are rendered for their versions and APIs, and for those of the tree's own. */
  readonly clusters?: readonly Cluster[];
  readonly onProgress?: (done: number, total: number) => void;
}

/** Turns trees into objects. It keeps what recent reads parsed and built, so reading a similar tree is quick. */
export class Reader {
  readonly #loaded = new RecentCache<ParsedContents>();
  readonly #overlooked = new RecentCache<boolean>();
  readonly #documents = new RecentCache<Documents>();
  readonly #decryptor: Decryptor;

  constructor(private readonly options: ReaderOptions = {}) {
    this.#decryptor = new Decryptor(options.sops);
  }

  /**
   * All but the separate sources, which `readSource` reads. Throws when the tree cannot be listed. Whatever is wrong
   * inside it is among the problems.
   */
  read(tree: Tree, options: ReadOptions = {}): Promise<RootRepository> {
    return this.#guarded(tree, async (entries) => {
      const files = new Files(tree, entries);
      await files.enter(options.folder ?? '.');
      const [lock, settings] = [await lockIn(files), await settingsIn(files)];
      const context = this.#contextOf(withoutTenants(files, settings.config), lock, options);
      const layouts = () => findLayouts(context, settings, (source) => !isSeparate(source));
      const root = await this.#read(context, settings, layouts, options).finally(() => context.charts.close());
      const separate = separateSourcesOf(root, settings, lock, files.folder);
      return separate.length > 0 ? { ...root, separate, tenantsAt: tenantsIn(settings) } : root;
    });
  }

  /** One separate source, from its own commit. What the operator allows the root, a tenant is not allowed. */
  readSource(tree: Tree, separate: SeparateSource, options: ReadOptions = {}): Promise<Repository> {
    const { source, lock, chartRepos } = separate;
    const settings = { ...separate.settings, problems: NONE };
    const allowed = options.allowedChartRepos;
    const own = isTenant(source)
      ? {
          ...options,
          allowedChartRepos: chartRepos.filter((repo) => allowed?.includes(repo) ?? true),
          tenant: source.name,
        }
      : options;
    return this.#guarded(tree, async (entries) => {
      const { sops, chartCache } = this.options;
      const plain = this.#contextOf(filesOf(tree, entries, separate), lock, own);
      const context = isTenant(source) ? { ...plain, options: { sops, chartCache }, budget: tenantBudget() } : plain;
      const layouts = async () => [(await sourceLayout(context, settings, source)).layout];
      return this.#read(context, settings, layouts, options, separate).finally(() => context.charts.close());
    });
  }

  async #guarded(
    tree: Tree,
    read: (entries: readonly TreeEntry[]) => Promise<RootRepository>,
  ): Promise<RootRepository> {
    const entries = await tree.list();
    let tooLarge = false;
    try {
      if (entries.length > MAX_FILES) throw tooManyFiles();
      return await read(entries);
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

  /** The remote charts that a tree asks for, and its lock. Nothing is built or fetched. */
  async surveyCharts(tree: Tree, folder = '.'): Promise<ChartSurvey> {
    const files = new Files(tree, await tree.list());
    await files.enter(folder);
    const context = this.#contextOf(files, undefined, {});
    const settings = await settingsIn(files);
    const layouts = await findLayouts(context, settings, ({ repo }) => repo === undefined);
    for (const source of settings.config.sources?.filter(({ repo }) => repo !== undefined) ?? NONE) {
      // Its own files are elsewhere, and the charts that the root names for it are pinned here.
      const charts = source.charts?.flatMap(({ repo, chart, version }) => (repo ? { repo, chart, version } : []));
      layouts.push((await sourceLayout(context, settings, { name: source.name, charts })).layout);
    }
    const problems = [...settings.problems, ...layouts.flatMap(({ problems }) => problems)];
    return { charts: context.charts, lock: await lockIn(files), problems };
  }

  #contextOf(files: Files, lock: ChartLock | undefined, read: ReadOptions): BuildContext {
    const budget = new SizeBudget(read.isInForce ? BYTES_ONLY : undefined);
    const charts = new RemoteCharts(lock, this.options.chartCache, read);
    return { files, options: this.options, budget, parsed: this.#documents, decryptor: this.#decryptor, charts };
  }

  async #read(
    context: BuildContext,
    settings: ConfigFile,
    layoutsOf: () => Promise<Layout[]>,
    options: ReadOptions,
    separate?: SeparateSource,
  ): Promise<Repository> {
    const { inForce, isInForce, clusters = NONE, onProgress } = options;
    const { files, budget } = context;
    const layouts = await layoutsOf();
    const beside = separate?.root ?? NONE;
    const builder = new Builder(context, this.#loaded);
    const loaded = await this.#load(layouts, context, builder, onProgress);
    const { readings, capabilities } = await acrossFleet(loaded, clusters, builder, separate?.root);
    const collected = await collect(await finish(readings, settings, this.#loaded, budget), settings.config, beside);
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
    const tenant = isTenant(separate?.source) ? separate : undefined;
    // Any other message might quote what was decrypted.
    const foreign = tenant ? foreignCiphertext(encrypted, tenant.source) : NONE;
    if (foreign.length > 0)
      return { config: settings.config, objects: [], problems: distinctProblems(foreign), skipped };
    const findings = new Findings();
    findings.addAll([...layoutProblems, ...problems]);
    const objects = collected.flatMap(({ objects }) => objects);
    if (inForce && capabilities) objects.push(...leftUntold(readings, collected, capabilities, inForce));
    const current = { config: settings.config, objects };
    if (tenant) findings.addAll(tenantProblems(objects, tenant));
    if (this.options.sops === 'verify') findings.addAll(fluxProblems({ ...current, encrypted }));
    const change = inForce && !isInForce ? new Change(inForce, current) : undefined;
    // A comparison is left out where another error may be the cause, which refuses the commit in any case.
    const isWhole = !findings.hasErrors;
    if (!hasErrors(layoutProblems))
      findings.addAll(collected.flatMap((one) => leftBehind(one, current.config, change)));
    if (change && isWhole) {
      findings.addAll(await emptiedFiles(change.inForce, collected, files));
      await findStaleSelectors(change.with(beside), findings);
    }
    // A kind may be listed for the objects of a source that is not among these.
    if (!settings.config.sources?.some(isSeparate)) findings.addAll(staleKinds(settings, current.objects, change));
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
      chartRepos: [...context.charts.repos],
      ...(capabilities && { capabilities }),
      transient: files.failedToRead || results.some(({ loaded }) => loaded.transient),
    };
  }

  async #load(
    layouts: readonly Layout[],
    context: BuildContext,
    builder: Builder,
    onProgress: ReadOptions['onProgress'],
  ): Promise<Reading[]> {
    const total = sumOf(layouts, ({ manifests, builds }) => manifests.length + builds.length);
    let done = 0;
    const advance = () => onProgress?.(++done, total);
    const raw: NamedContents[][] = [];
    for (const { manifests } of layouts) raw.push(await this.#readFiles(manifests, context, advance));
    const builds = layouts.flatMap(({ builds }) => builds);
    const built = await allFinished(
      builds.map(async (build) => ({ name: build.name, loaded: await builder.run(build).finally(advance) })),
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
    const take = (name: string, loaded: ParsedContents, meter = budget.meter()) => {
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
      if (bytes instanceof Unreadable) take(files.name(entry.path), ParsedContents.failed([bytes.problem]));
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
}

function refusal(problem: Problem, transient = false): Repository {
  return { config: DEFAULT_CONFIG, objects: [], problems: [problem], skipped: [], transient };
}

function keysByFile(origins: Collected['origins']): Map<string, string[]> {
  return new Map(Array.from(origins, ([file, given]) => [file, given.map(({ key }) => key)]));
}

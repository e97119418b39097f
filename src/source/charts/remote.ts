import { type Fault, quoted } from '../../api/fault.ts';
import type { Problem } from '../../api/problem.ts';
import { obtain } from '../../lib/collections.ts';
import { ChartUnavailable, digestOf, identityOf } from './archive.ts';
import { ChartCache } from './cache.ts';
import { HelmDownloads } from './download.ts';
import { type ChartLock, idOfChart, LOCK_NAME, pinFor, pinsOfChart } from './lock.ts';
import { type ChartReference, canonicalRepo, describeChart, isLoopback, NEWEST, referenceFaults } from './reference.ts';
import { isExact, isVersion, satisfies } from './versions.ts';

/** An error at the place that asks for a chart. A fault's path is a field of a ChartReference, or empty. */
export type ChartProblemAt = (fault: Fault) => Problem;

/** One version of a remote chart that a build needs. */
export interface WantedChart extends Required<ChartReference> {
  /** Absent when berth.lock does not have the chart. */
  readonly digest?: string;
  readonly problemAt: ChartProblemAt;
}

export interface RemoteChartOptions {
  /** For a pull request: the repositories that its base names. */
  readonly allowedChartRepos?: readonly string[];
  /** Set where it is a tenant that may use only those. */
  readonly tenant?: string;
  /** Gives up the downloads. */
  readonly signal?: AbortSignal;
}

/** The remote charts of one read: which version each entry stands for, and its archive. */
export class RemoteCharts {
  /** The repositories that the files name. */
  readonly repos = new Set<string>();
  readonly wanted: WantedChart[] = [];
  readonly #archives = new Map<string, Promise<Buffer>>();
  readonly #cache?: ChartCache;
  readonly #downloads: HelmDownloads;

  /** With no `lock`, entries are only gathered as they are written, for one to be made. */
  constructor(
    private readonly lock: ChartLock | undefined,
    cacheFolder: string | undefined,
    private readonly options: RemoteChartOptions,
  ) {
    this.#cache = cacheFolder ? new ChartCache(cacheFolder) : undefined;
    this.#downloads = new HelmDownloads(options.signal);
  }

  /** Makes no request. What stands in the way is added to `problems`. */
  want(written: ChartReference, problemAt: ChartProblemAt, problems: Problem[]): WantedChart | undefined {
    const refuse = (field: string, text: string) => void problems.push(problemAt({ path: [field], text }));
    const faults = referenceFaults(written);
    if (faults.length > 0) return void problems.push(...faults.map(problemAt));
    const { chart, version = NEWEST } = written;
    const repo = canonicalRepo(written.repo);
    this.repos.add(repo);
    if (this.options.allowedChartRepos?.includes(repo) === false) {
      const rule = this.options.tenant
        ? 'A tenant may use only chart repositories that the root names'
        : 'A pull request may use only chart repositories that its base names';
      return refuse('repo', `is ${quoted(repo)}, which is new. ${rule}. Add it there first.`);
    }
    const { lock } = this;
    const reference = { repo, chart, version };
    const pin = lock && pinFor(lock.pins, reference);
    if (lock && !pin) {
      if (lock.problems.length > 0) return void problems.push(...lock.problems);
      const asked = written.version === undefined ? 'is not given' : `is ${quoted(version)}`;
      const others = pinsOfChart(lock.pins, reference).map((other) => other.version);
      const run = `Run berth lock, and commit ${LOCK_NAME}.`;
      if (others.length > 0)
        return refuse('version', `${asked}, but ${LOCK_NAME} pins ${chart} at ${others.join(' and ')}. ${run}`);
      if (!isExact(version)) return refuse('version', `${asked}, so ${chart} could change with no commit. ${run}`);
      if (repo.startsWith('http:') && !isLoopback(repo)) {
        return refuse('repo', `is plain HTTP, so only a digest can vouch for ${chart}. ${run}`);
      }
    }
    const wanted = { ...reference, ...(pin && { version: pin.version, digest: pin.digest }), problemAt };
    this.wanted.push(wanted);
    return wanted;
  }

  /** From the cache, or else from its repository. Throws ChartUnavailable. */
  archiveOf(wanted: WantedChart): Promise<Buffer> {
    return obtain(this.#archives, idOfChart(wanted), async () => {
      const cached = await this.#cache?.get(wanted, wanted.digest);
      if (cached) return cached;
      return (await this.download(wanted)).archive;
    });
  }

  /** Asks the repository, whatever the cache has. A range gives its newest version. */
  async download({ repo, chart, version: asked, digest }: WantedChart): Promise<{ version: string; archive: Buffer }> {
    const archive = await this.#downloads.pull({ repo, chart, version: asked });
    if (digest && digestOf(archive) !== digest) {
      throw new ChartUnavailable(
        `has the digest ${digestOf(archive)}, but ${LOCK_NAME} pins ${digest}. It was published again, or tampered ` +
          'with. If you trust it, run berth lock --update.',
      );
    }
    // This also keeps what is no chart, such as a proxy's error page, out of the cache.
    const identity = await identityOf(archive);
    const version = digest || isExact(asked) ? asked : identity.version;
    if (!isVersion(version) || !satisfies(version, asked)) {
      throw new ChartUnavailable('has a version outside that range in its Chart.yaml. Give an exact version.');
    }
    await this.#cache?.put({ repo, chart, version }, archive, this.wanted);
    return { version, archive };
  }

  close(): Promise<void> {
    return this.#downloads.close();
  }
}

/** For `catch`: the error at the place that asks for a chart which cannot be had. */
export function whyUnavailable(wanted: WantedChart, error: unknown): Problem {
  if (!(error instanceof ChartUnavailable)) throw error;
  return wanted.problemAt({ path: [], text: `needs ${describeChart(wanted)}, which ${error.message}` });
}

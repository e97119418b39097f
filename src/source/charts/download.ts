import fs from 'node:fs/promises';
import path from 'node:path';
import { each, textAt } from '../../api/fault.ts';
import { messageOf } from '../../api/problem.ts';
import { parseYaml, toYaml } from '../../api/yaml.ts';
import { obtain } from '../../lib/collections.ts';
import { proxyRedactor } from '../../lib/proxy.ts';
import { makeScratch, removeScratch, runTool, ToolFailure } from '../build/tool.ts';
import { inMiB, TOOL_TIMEOUT_MS } from '../limits.ts';
import { decode } from '../text.ts';
import { ChartUnavailable, MAX_ARCHIVE_BYTES } from './archive.ts';
import { type ChartReference, canonicalRepo, isLoopback, isOci, NEWEST } from './reference.ts';

/** Credential helpers take their settings from anywhere in the environment, so only Berth's own secrets stay out. */
const KEPT_BACK = /^(BERTH_|SOPS_|HELM_DEBUG$)/;
const REFUSED = /\b40[13]\b|unauthorized|denied|credential/i;

/** An HTTP repository whose index is at hand. */
interface IndexedRepo {
  /** As Helm's configuration knows it. */
  readonly name: string;
  readonly flags: readonly string[];
}

/**
 * Downloads with `helm pull`, under the operator's Helm configuration. Helm reads the credentials itself, and sends
 * them only to the address that they stand beside. It writes nowhere but in a scratch folder, which `close` removes.
 */
export class HelmDownloads {
  #scratch?: Promise<string>;
  #configured?: Promise<{ name: string; url: string }[]>;
  readonly #indexes = new Map<string, Promise<IndexedRepo>>();
  /** By host. One that hangs is waited for once, not once for each chart. */
  readonly #stalled = new Map<string, ChartUnavailable>();
  readonly #redactor = proxyRedactor();

  constructor(private readonly signal?: AbortSignal) {}

  async pull({ repo, chart, version = NEWEST }: ChartReference): Promise<Buffer> {
    const { name, flags } = isOci(repo)
      ? { name: repo, flags: isLoopback(repo) ? ['--plain-http'] : [] }
      : await obtain(this.#indexes, repo, () => this.#fetchIndex(repo));
    const folder = await this.#newFolder();
    await this.#helm(repo, [
      'pull',
      ...flags,
      `--version=${version}`,
      `--destination=${folder}`,
      '--',
      `${name}/${chart}`,
    ]);
    const file = path.join(folder, (await fs.readdir(folder))[0] ?? 'nothing');
    try {
      if ((await fs.stat(file)).size <= MAX_ARCHIVE_BYTES) return await fs.readFile(file);
      throw new ChartUnavailable(`is past the limit of ${inMiB(MAX_ARCHIVE_BYTES)}.`);
    } finally {
      await removeScratch(folder);
    }
  }

  async close(): Promise<void> {
    if (this.#scratch) await removeScratch(await this.#scratch);
  }

  async #newFolder(): Promise<string> {
    this.#scratch ??= makeScratch();
    return fs.mkdtemp(path.join(await this.#scratch, 'helm-'));
  }

  async #fetchIndex(repo: string): Promise<IndexedRepo> {
    const folder = await this.#newFolder();
    this.#configured ??= this.#readConfigured(repo);
    const known = (await this.#configured).find(({ url }) => URL.canParse(url) && canonicalRepo(url) === repo);
    const name = known?.name ?? 'repository';
    const flags = [`--repository-cache=${folder}`];
    if (!known) {
      const file = path.join(folder, 'repositories.yaml');
      await fs.writeFile(file, toYaml({ repositories: [{ name, url: repo }] }));
      flags.push(`--repository-config=${file}`);
    }
    const said = await this.#helm(repo, ['repo', 'update', ...flags, '--', name]);
    // Helm 3 reports success whatever became of the download.
    if (said.includes('Unable to get an update')) throw this.#failure(repo, said);
    return { name, flags };
  }

  /** What `helm repo add` has saved. */
  async #readConfigured(repo: string) {
    const file = (await this.#helm(repo, ['env', 'HELM_REPOSITORY_CONFIG'])).trim();
    try {
      return each(parseYaml(decode(await fs.readFile(file))), 'repositories.*').map(([entry]) => {
        this.#redactor.learn(textAt(entry, 'password'));
        return { name: textAt(entry, 'name'), url: textAt(entry, 'url') };
      });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'ENOENT') return [];
      throw new ChartUnavailable(`cannot be downloaded, since Helm's ${file} cannot be read: ${messageOf(error)}`);
    }
  }

  async #helm(repo: string, args: string[]): Promise<string> {
    const { host } = new URL(repo);
    const stalled = this.#stalled.get(host);
    if (stalled) throw stalled;
    const env = {
      ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !KEPT_BACK.test(name))),
      // Helm 4 would answer from its own cache, by the digest that an index claims.
      HELM_CONTENT_CACHE: await this.#newFolder(),
    };
    // It runs in Berth's own folder, from which the operator's variables may lead.
    const running = runTool('helm', args, '.', TOOL_TIMEOUT_MS, { env, encoding: 'utf8', signal: this.signal });
    const { ok, stdout, stderr } = await running.catch((error) => {
      if (!(error instanceof ToolFailure)) throw error;
      throw obtain(this.#stalled, host, () => new ChartUnavailable(`cannot be downloaded: ${error.message}`));
    });
    if (ok) return stdout;
    throw this.#failure(repo, stdout.includes('Unable to get an update') ? stdout : stderr);
  }

  #failure(repo: string, output: string): ChartUnavailable {
    const complaint = (/Unable to get an update.*\n(.*)/.exec(output) ?? /^Error: ([\s\S]*)/m.exec(output))?.[1];
    const said = this.#redactor
      .text(complaint ?? output)
      // A registry may redirect to a signed address.
      .replace(/(:\/\/[^\s"?]+)\?[^\s"]*/g, '$1')
      .replace(/ in \S+ index\. \(try 'helm repo update'\)/, '')
      .replace(/[\s\p{C}]+/gu, ' ')
      .trim()
      .slice(0, 400);
    const login = isOci(repo) ? 'helm registry login' : 'helm repo add';
    const remedy = /proxy authentication/i.test(said)
      ? " Check the user and password in the proxy's address."
      : undefined;
    const advice = remedy ?? (REFUSED.test(said) ? ` Give Helm the credentials, with ${login}.` : '');
    return new ChartUnavailable(`cannot be downloaded: ${said.replace(/\.?$/, '.')}${advice}`);
  }
}

import fs from 'node:fs';
import type { RequestOptions } from 'node:https';
import path from 'node:path';
import type { KubeConfig } from '@kubernetes/client-node';
import { valueAt } from '../api/object.ts';
import { parseYaml } from '../api/yaml.ts';
import { withExecInfo } from './exec-plugin.ts';

/** Where an API server is, and how to prove who we are. */
export interface Access {
  readonly server: URL;
  readonly options: RequestOptions;
}

/** Asked again every few seconds, so that tokens refresh. `rejected` is set after a 401. */
export type Credentials = (rejected: boolean) => Promise<Access>;

/** Only commands that reach a cluster pay for the import. */
async function emptyConfig(): Promise<KubeConfig> {
  return new (await import('./kubeconfig-library.ts')).KubeConfig();
}

async function accessOf(config: KubeConfig): Promise<Access> {
  const cluster = config.getCurrentCluster();
  if (!cluster || !URL.canParse(cluster.server)) throw new Error('The context names no cluster with a valid address.');
  const options: RequestOptions = {};
  await config.applyToHTTPSOptions(options);
  // A token that was saved in a file often ends in a line break.
  const headers = options.headers as Record<string, string> | undefined;
  if (headers?.Authorization) headers.Authorization = headers.Authorization.trim();
  // Its own agent would open a connection for each request.
  if (!cluster.proxyUrl) options.agent = undefined;
  return { server: new URL(cluster.server), options };
}

interface LoadedKubeconfig {
  readonly config: KubeConfig;
  /** As it is written, with the fields that the library drops. */
  readonly content: unknown;
}

/** A kubeconfig that is read again whenever it changes. */
export class KubeconfigFile {
  #loaded?: { stamp: string; reading: Promise<LoadedKubeconfig> };

  constructor(readonly file: string) {}

  async hasContext(name: string): Promise<boolean> {
    return (await this.#current()).config.contexts.some((context) => context.name === name);
  }

  async contexts(): Promise<{ name: string; server: string }[]> {
    const { config } = await this.#current();
    return config.contexts.map(({ name, cluster }) => ({ name, server: config.getCluster(cluster)?.server ?? '' }));
  }

  /** Those of a context, or of the current one. */
  credentials(context?: string): Credentials {
    let own: { from: LoadedKubeconfig; config: KubeConfig } | undefined;
    return async (rejected) => {
      const from = await this.#current();
      // A KubeConfig caches what an exec plugin gave it, so a rejected token needs a new one.
      if (own?.from !== from || rejected) {
        const config = await emptyConfig();
        const { clusters, users, contexts, currentContext } = from.config;
        config.loadFromOptions({ clusters, users, contexts, currentContext: context ?? currentContext });
        if (!config.getContextObject(config.currentContext)) {
          throw new Error(`${this.file} has no ${context ? `context named ${context}` : 'current-context'}.`);
        }
        const folder = path.dirname(this.file);
        const { name } = config.getCurrentUser() ?? {};
        config.users = users.map((user) =>
          user.name === name ? withExecInfo(user, config.getCurrentCluster(), folder, from.content) : user,
        );
        own = { from, config };
      }
      return accessOf(own.config);
    };
  }

  #current(): Promise<LoadedKubeconfig> {
    const stats = fs.statSync(this.file, { throwIfNoEntry: false });
    if (!stats) return Promise.reject(new Error(`The kubeconfig ${this.file} does not exist.`));
    const stamp = `${stats.ino} ${stats.ctimeMs} ${stats.size}`;
    if (this.#loaded?.stamp !== stamp) this.#loaded = { stamp, reading: this.#read() };
    return this.#loaded.reading;
  }

  async #read(): Promise<LoadedKubeconfig> {
    const config = await emptyConfig();
    try {
      const content = parseYaml(fs.readFileSync(this.file, 'utf8'));
      config.loadFromString(JSON.stringify(content));
      config.makePathsAbsolute(path.dirname(path.resolve(this.file)));
      // kubectl's `tokenFile` is unknown to the library, which reads such a file through an auth provider.
      config.users = config.users.map((user, index) => {
        const named = valueAt(content, ['users', index, 'user', 'tokenFile']);
        if (typeof named !== 'string') return user;
        const tokenFile = path.resolve(path.dirname(this.file), named);
        return { ...user, token: undefined, authProvider: { name: 'tokenFile', config: { tokenFile } } };
      });
      return { config, content };
    } catch (error) {
      // A parser's message would quote the file, and so its keys.
      const { code } = error as NodeJS.ErrnoException;
      throw new Error(
        `The kubeconfig ${this.file} ${code ? `cannot be read (${code})` : 'is not a valid kubeconfig'}.`,
      );
    }
  }
}

/** Those of the pod's ServiceAccount. */
export const inClusterCredentials: Credentials = async () => {
  if (!process.env.KUBERNETES_SERVICE_HOST) throw new Error('--in-cluster works only in a pod.');
  const config = await emptyConfig();
  config.loadFromCluster();
  return accessOf(config);
};

export interface TokenAccess {
  readonly server: string;
  readonly token: string;
  /** PEM, in base64. */
  readonly caData?: string;
  readonly skipTLSVerify: boolean;
  readonly proxyUrl?: string;
}

export async function tokenAccess({ token, ...cluster }: TokenAccess): Promise<Access> {
  const config = await emptyConfig();
  config.loadFromClusterAndUser({ name: 'member', ...cluster }, { name: 'berth', token });
  return accessOf(config);
}

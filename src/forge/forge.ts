import type { Location } from '../git/location.ts';
import type { ClientOptions } from './client.ts';
import { gitea } from './gitea.ts';
import { github } from './github.ts';
import { gitlab } from './gitlab.ts';
import type { Forge, ForgeAddress, ForgeKind } from './types.ts';

const FORGES = {
  github: { connect: github, apiPath: '/api/v3', branchPath: 'tree' },
  gitlab: { connect: gitlab, apiPath: '/api/v4', branchPath: '-/tree' },
  gitea: { connect: gitea, apiPath: '/api/v1', branchPath: 'src/branch' },
};

const PUBLIC_HOSTS = new Map<string, ForgeKind>([
  ['github.com', 'github'],
  ['gitlab.com', 'gitlab'],
  ['gitea.com', 'gitea'],
  ['codeberg.org', 'gitea'],
]);
/** Hosts that take SSH on port 443. */
const SSH_ALIAS = /^(?:ssh\.(?=github\.com$)|altssh\.(?=gitlab\.com$))/;

export const publicForgeOf = ({ hostname }: URL): ForgeKind | undefined => PUBLIC_HOSTS.get(hostname);

export function connectForge(address: ForgeAddress, options: ClientOptions): Forge {
  return FORGES[address.kind].connect(address, options);
}

/** Where a repository's API is. The kind of forge may be left out where the host tells it. */
export function addressOf(repository: Location, given?: ForgeKind, forgeUrl?: string): ForgeAddress {
  const web = webUrlOf(repository);
  if (!web) throw new Error(`${repository.display} is a local path, so it has no name on a forge.`);
  const { hostname } = forgeUrl ? siteOf(forgeUrl) : web;
  const kind = given ?? PUBLIC_HOSTS.get(hostname);
  if (!kind) throw new Error(`Say which forge ${hostname} is, with --forge github, gitlab or gitea.`);
  const path = decodeURIComponent(web.pathname).replace(/(\.git)?\/*$/, '');
  // GitLab's groups nest, so only --forge-url can say that it lives under a path. Elsewhere a name has two parts.
  const name = kind === 'gitlab' ? path : (/\/[^/]+\/[^/]+$/.exec(path)?.[0] ?? path);
  const site = forgeUrl ? siteOf(forgeUrl) : new URL(web.origin + path.slice(0, -name.length));
  const prefix = site.pathname.replace(/\/?$/, '/');
  const project = (kind === 'gitlab' && name.startsWith(prefix) ? name.slice(prefix.length) : name).replace(/^\/+/, '');
  return { kind, api: apiOf(kind, site.href), project };
}

/** The page that shows a branch. */
export function branchUrl({ kind, api, project }: ForgeAddress, branch: string): string {
  const path = [project, FORGES[kind].branchPath, branch].join('/').split('/').map(encodeURIComponent).join('/');
  return `${siteOf(api).href.replace(/\/$/, '')}/${path}`;
}

/** The root of a forge's API, from the address of its site or of the API itself. */
export function apiOf(kind: ForgeKind, forgeUrl: string): string {
  const site = siteOf(forgeUrl);
  if (kind === 'github' && /^github\.com$|\.ghe\.com$/.test(site.hostname)) return `https://api.${site.hostname}`;
  return site.href.replace(/\/$/, '') + FORGES[kind].apiPath;
}

function siteOf(forgeUrl: string): URL {
  const url = URL.canParse(forgeUrl) ? new URL(forgeUrl) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new Error('The forge URL has to start with https:// or http://, and have no credentials.');
  }
  const host = url.host.replace(/^api\.(?=github\.com$|.+\.ghe\.com$)/, '');
  return new URL(`${url.protocol}//${host}${url.pathname.replace(/(\/api\/v\d)?\/*$/, '')}`);
}

export function webUrlOf(repository: Location): URL | undefined {
  if (repository.kind !== 'ssh') return repository.kind === 'http' ? repository.url : undefined;
  const host = repository.host.includes(':') ? `[${repository.host}]` : repository.host.replace(SSH_ALIAS, '');
  return new URL(`https://${host}/${encodeURI(repository.path.replace(/^\/+/, ''))}`);
}

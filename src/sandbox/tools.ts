import { execFile } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { digest } from '../api/object.ts';
import { messageOf } from '../api/problem.ts';
import { userCache } from '../lib/cache-home.ts';
import { downloadEnvtest, ENVTEST_TOOLS } from './envtest.ts';
import { ownedFolder } from './owned.ts';
import { type Claim, claim } from './ports.ts';
import { until } from './until.ts';

const KUBERNETES = '1.34';
const INSTALL_TIMEOUT_MS = 600_000;

const TOOLS = {
  etcd: { conda: 'etcd', home: 'https://etcd.io' },
  'kube-apiserver': { conda: `kubernetes-server=${KUBERNETES}`, home: 'https://kubernetes.io/releases/download/' },
  'kube-controller-manager': {
    conda: `kubernetes-server=${KUBERNETES}`,
    home: 'https://kubernetes.io/releases/download/',
  },
  'kube-scheduler': { conda: `kubernetes-server=${KUBERNETES}`, home: 'https://kubernetes.io/releases/download/' },
  kubectl: { conda: `kubernetes-client=${KUBERNETES}`, home: 'https://kubernetes.io/releases/download/' },
  helm: { conda: 'kubernetes-helm', home: 'https://helm.sh' },
  kustomize: { conda: 'kustomize', home: 'https://kustomize.io' },
  sops: { conda: 'go-sops', home: 'https://getsops.io' },
  'age-keygen': { conda: 'age', home: 'https://age-encryption.org' },
  gitea: { conda: 'gitea', home: 'https://about.gitea.com' },
};
export type Tool = keyof typeof TOOLS;

/** Told before a slow install begins. */
export type OnInstall = (tool: Tool, source: string) => void;

/** The path of a program: from KUBEBUILDER_ASSETS, PATH or the cache, or else installed into the cache. */
export async function findTool(tool: Tool, onInstall?: OnInstall): Promise<string> {
  return installedTool(tool) ?? (await install(tool, onInstall));
}

/** A value for a child's PATH on which these programs are found. */
export async function pathWithTools(tools: readonly Tool[]): Promise<string> {
  const folders = searchPath();
  for (const tool of tools) folders.push(path.dirname(await findTool(tool)));
  return [...new Set(folders)].join(path.delimiter);
}

/** As `findTool`, but installs nothing. */
export function installedTool(tool: Tool): string | undefined {
  return locate(tool, [process.env.KUBEBUILDER_ASSETS, ...searchPath(), cacheFolder()]);
}

function searchPath(): string[] {
  return (process.env.PATH ?? '').split(path.delimiter).filter(Boolean);
}

/** Where installed programs are kept. */
export function cacheFolder(): string {
  return userCache('bin');
}

function locate(program: string, folders: readonly (string | undefined)[]): string | undefined {
  return folders.flatMap((folder) => (folder ? path.resolve(folder, program) : [])).find(isProgram);
}

function isProgram(file: string): boolean {
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return fs.statSync(file).isFile();
  } catch {
    return false;
  }
}

interface ToolSource {
  readonly name: string;
  /** Downloads into a scratch folder, and gives the programs' paths there. */
  fetch(scratch: string): Promise<string[]>;
}

export function findConda(): string | undefined {
  return ['micromamba', 'mamba', 'conda'].map((name) => locate(name, searchPath())).find(Boolean);
}

export async function condaCreate(conda: string, prefix: string, args: readonly string[]): Promise<void> {
  const create = ['create', '--yes', '--quiet', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge'];
  await promisify(execFile)(conda, [...create, ...args], { timeout: INSTALL_TIMEOUT_MS });
}

function sourcesOf(tool: Tool): ToolSource[] {
  const conda = findConda();
  const sources: ToolSource[] = [];
  if (conda) sources.push({ name: 'conda-forge', fetch: (scratch) => fetchFromConda(conda, tool, scratch) });
  if (ENVTEST_TOOLS.includes(tool)) sources.push({ name: 'the envtest release', fetch: fetchFromEnvtest });
  return sources;
}

async function fetchFromConda(conda: string, tool: Tool, scratch: string): Promise<string[]> {
  const prefix = path.join(scratch, 'env');
  // Each is one Go program that needs nothing else from its environment.
  await condaCreate(conda, prefix, ['--no-deps', TOOLS[tool].conda]);
  return [path.join(prefix, 'bin', tool)];
}

async function fetchFromEnvtest(scratch: string): Promise<string[]> {
  await downloadEnvtest(KUBERNETES, scratch);
  return ENVTEST_TOOLS.map((tool) => path.join(scratch, tool));
}

async function install(tool: Tool, onInstall?: OnInstall): Promise<string> {
  const cache = cacheFolder();
  const lock = await lockCache(cache);
  try {
    const failures: string[] = [];
    for (const source of sourcesOf(tool)) {
      if (installedTool(tool)) break;
      onInstall?.(tool, source.name);
      await installFrom(source, cache).catch((error) =>
        failures.push(`From ${source.name}: ${messageOf(error).trim()}`),
      );
    }
    const found = installedTool(tool);
    if (found) return found;
    const advice = `Put it on PATH (${TOOLS[tool].home}), or install micromamba so that Berth can fetch it.`;
    throw new Error([`${tool} was not found. ${advice}`, ...failures].join('\n'));
  } finally {
    lock.release();
  }
}

/** One install at a time: package managers share a cache of their own, and the others then find the work done. */
export function lockCache(cache: string): Promise<Claim> {
  const port = 30_000 + (Number.parseInt(digest(cache, 6), 16) % 2000);
  return until(`another process to finish installing into ${cache}`, () => claim(port), INSTALL_TIMEOUT_MS);
}

async function installFrom(source: ToolSource, cache: string): Promise<void> {
  await fs.promises.mkdir(cache, { recursive: true });
  const scratch = ownedFolder('install-', path.dirname(cache));
  try {
    // A rename is atomic, so nobody ever sees half a program.
    for (const file of await source.fetch(scratch.path))
      await fs.promises.rename(file, path.join(cache, path.basename(file)));
  } finally {
    await scratch.remove();
  }
}

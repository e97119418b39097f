import fs from 'node:fs/promises';
import path from 'node:path';
import type { Repository } from '../api/repository.ts';
import type { Settings } from '../daemon/settings.ts';
import { parseLocation } from '../git/location.ts';
import { Examination } from './diagnosis.ts';

interface NeededProgram {
  /** Any one of them will do. */
  readonly names: readonly string[];
  readonly purpose: string;
}

const mayAccess = (file: string, mode: number) =>
  fs.access(file, mode).then(
    () => true,
    () => false,
  );

async function findOnPath(names: readonly string[]): Promise<string | undefined> {
  const folders = (process.env.PATH ?? '').split(path.delimiter);
  for (const file of names.flatMap((name) => folders.map((folder) => path.resolve(folder, name)))) {
    if ((await mayAccess(file, fs.constants.X_OK)) && (await fs.stat(file)).isFile()) return file;
  }
  return undefined;
}

function* programsFor({ remote, delivery }: Settings, repository: Repository | undefined): Generator<NeededProgram> {
  const { config, origins = [], problems = [], encrypted = [] } = repository ?? {};
  const deploy = delivery.mode === 'git' ? [delivery.deployRemote.url] : [];
  const kinds = [remote.url, ...deploy].map((url) => parseLocation(url).kind);
  if (kinds.includes('local')) yield { names: ['git'], purpose: 'a local repository' };
  const hasOwnSsh = process.env.GIT_SSH_COMMAND || process.env.GIT_SSH;
  if (kinds.includes('ssh') && !hasOwnSsh) yield { names: ['ssh'], purpose: 'Git over SSH' };

  // A build that could not run has left no objects, only its error.
  const wasMissed = (name: string) => problems.some(({ message }) => message.includes(`${name} is not on PATH`));
  const built = [...origins].flatMap(([, files]) => [...files.keys()].map((file) => path.posix.basename(file)));
  const layouts = [config, ...(config?.sources ?? [])];
  if (wasMissed('kubectl') || built.some((file) => /^kustomization(\.ya?ml)?$/i.test(file))) {
    yield { names: ['kustomize', 'kubectl'], purpose: 'kustomizations' };
  }
  if (wasMissed('helm') || layouts.some((one) => one?.charts?.length)) yield { names: ['helm'], purpose: 'charts' };
  if (wasMissed('sops') || encrypted.length > 0) yield { names: ['sops'], purpose: 'encrypted files' };
}

/** What the daemon needs of the machine: programs, and a folder for its cache. */
export async function examineHost(settings: Settings, repository: Repository | undefined): Promise<Examination> {
  const examination = new Examination('host');
  for (const { names, purpose } of programsFor(settings, repository)) {
    const [found, [name]] = [await findOnPath(names), names];
    if (found) examination.ok(`${found} is there, for ${purpose}.`);
    else examination.fault('error', `${name} is needed for ${purpose}, and is not on PATH.`, `Install ${name}.`);
  }
  let folder = path.resolve(settings.stateDir);
  while (!(await mayAccess(folder, fs.constants.F_OK))) folder = path.dirname(folder);
  if ((await mayAccess(folder, fs.constants.W_OK)) && (await fs.stat(folder)).isDirectory()) {
    examination.ok(`The cache can be kept in ${settings.stateDir}.`);
  } else {
    examination.fault(
      'error',
      `The cache cannot be kept in ${settings.stateDir}.`,
      'Name a writable folder with --state-dir.',
    );
  }
  return examination;
}

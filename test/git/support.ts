import { execFileSync } from 'node:child_process';
import { onTestFinished } from 'vitest';
import { Store } from '../../src/git/store.ts';
import { scratchFolder } from '../support/files.ts';
import { serveGit } from '../support/git-server.ts';

export async function openStore(url, { dir = scratchFolder(), ...options } = {}) {
  const store = await Store.open(dir, { url, ...options });
  onTestFinished(() => store.close());
  return store;
}

export async function serve(repo, options) {
  const server = await serveGit(repo.bare, options);
  onTestFinished(server.close);
  return server;
}

/** A tree's files as text, by path. */
export async function contentsOf(tree) {
  const entries = (await tree.list()).filter(({ type }) => type !== 'submodule');
  const read = async (entry) => [entry.path, Buffer.from(await tree.read(entry)).toString()];
  return Object.fromEntries(await Promise.all(entries.map(read)));
}

export const failureOf = (promise) =>
  promise.then(
    () => 'it did not fail',
    (error) => error.message,
  );

/** Adds many commits to a branch of a bare repository at once. Each is `{ message, files, time }`, all optional. */
export function importCommits(repo, commits, branch = 'main') {
  const data = (text) => `data ${Buffer.byteLength(text)}\n${text}\n`;
  const parent = repo.remote('for-each-ref', '--format=%(objectname)', `refs/heads/${branch}`);
  const stream = commits.map(({ message = 'Change', files = {}, time = Math.floor(Date.now() / 1000) }, index) => {
    const head = `commit refs/heads/${branch}\ncommitter Test <test@example.com> ${time} +0000\n${data(message)}`;
    const from = index === 0 && parent ? `from ${parent}\n` : '';
    const edits = Object.entries(files).map(([name, text]) => `M 644 inline ${name}\n${data(text)}`);
    return head + from + edits.join('');
  });
  execFileSync('git', ['fast-import', '--quiet'], { cwd: repo.bare, input: stream.join('') });
  return repo.remote('rev-parse', branch);
}

export const times = (count, make = () => ({})) => Array.from({ length: count }, (_, index) => make(index));

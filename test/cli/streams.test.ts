import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test, vi } from 'vitest';
import { withProgress } from '../../src/cli/output.ts';
import { CLUSTERS, configMap, deployment, many, policy } from '../report/fixtures.ts';
import { berth, spawnBerth } from '../support/cli.ts';
import { scratchFolder, writeFiles } from '../support/files.ts';

const PATIENCE = { timeout: 60_000 };
/** Its output is many times what a pipe holds. The error makes it exit with 1, which must not cut the output. */
const large = scratchFolder({
  'fleet.yaml': [...CLUSTERS, policy(), ...many(40, (name) => configMap(name, { text: 'x'.repeat(50_000) }))],
  'bad.yaml': 'kind: [',
});
const RENDER = ['render', large, '--cluster', 'ash', '-o', 'json'];

test('a slow reader gets the whole output', async () => {
  const child = spawnBerth(RENDER);
  const closed = once(child, 'close');
  let output = '';
  for await (const chunk of child.stdout) {
    output += chunk;
    await new Promise((resolve) => setTimeout(resolve, 5));
  }
  expect(JSON.parse(output).items).toHaveLength(40);
  expect((await closed)[0]).toBe(1);
});

test('a reader that leaves early ends it quietly', async () => {
  const child = spawnBerth(RENDER);
  child.stdout.once('data', () => child.stdout.destroy());
  const [stderr, [status]] = await Promise.all([text(child.stderr), once(child, 'close')]);
  expect(stderr).not.toMatch(/EPIPE|node:/);
  expect([0, 1]).toContain(status);
});

test('a failure to run is one line, and exit status 2', async () => {
  const missing = `${large}/missing`;
  expect(await berth(['plan', missing])).toEqual({
    status: 2,
    stdout: '',
    stderr: `berth: ${missing} does not exist.\n`,
  });
});

test('plan --watch draws again on each save, and outlives a broken one', async () => {
  const dir = scratchFolder({ 'fleet.yaml': [...CLUSTERS, policy()], 'web.yaml': deployment('web', 3) });
  const child = spawnBerth(['plan', dir, '--watch']);
  onTestFinished(() => child.kill());
  let output = '';
  child.stdout.on('data', (chunk) => {
    output += chunk;
  });
  for (const [files, expected] of [
    [{}, 'ash 1, birch 1'],
    [{ 'web.yaml': 'kind: [' }, 'web.yaml:1'],
    [{ 'web.yaml': null, 'new/folder/web.yaml': deployment('web', 9) }, 'ash 3, birch 3'],
  ]) {
    writeFiles(dir, files);
    await vi.waitFor(() => expect(output).toContain(expected), PATIENCE);
  }
});

test('long work shows its progress on a terminal, and short work leaves no trace', async () => {
  let shown = '';
  const write = (chunk) => {
    shown += chunk;
  };
  // A stand-in for a terminal.
  const terminal = { isTTY: true, columns: 80, write, cursorTo() {}, moveCursor() {}, clearLine() {} };
  const stderr = vi.spyOn(process, 'stderr', 'get').mockReturnValue(terminal);
  onTestFinished(() => stderr.mockRestore());
  await withProgress('Reading files', async (onProgress) => onProgress(1, 2));
  expect(shown).toBe('');
  const isShown = (onProgress) => {
    onProgress(1200, 10_000);
    expect(shown).toContain('Reading files: 1,200 of 10,000');
  };
  await withProgress('Reading files', (onProgress) => vi.waitFor(() => isShown(onProgress), PATIENCE));
});

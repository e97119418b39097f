import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { expect, test } from 'vitest';
import { berth, projectPath } from '../support/cli.ts';

const { stdout: script } = await berth(['completion', 'bash']);

/** What bash is offered at the end of a line. `compopt` works only under readline, so a stand-in records its call. */
function offered(line) {
  const driver = `compopt() { paths_off=1; }
COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _berth
printf '%s\\n' "\${COMPREPLY[@]}"; [[ -n $paths_off ]] || echo PATHS`;
  const args = ['--norc', '-c', script + driver, 'bash', ...line.split(' ')];
  return execFileSync('bash', args, { encoding: 'utf8' }).split('\n').filter(Boolean);
}

test.each([
  ['berth doc', ['doctor']],
  ['berth rollout re', ['retry']],
  ['berth rollout retry --pu', ['--push']],
  ['berth run --deliver ', ['direct', 'git', 'karmada']],
  ['berth doctor --deliver = k', ['karmada']],
  ['berth doctor --deliver =', ['direct', 'git', 'karmada']],
  ['berth doctor -o j', ['json']],
  ['berth doctor --once --kubec', ['--kubeconfig']],
  ['berth run --kubeconfig ', ['PATHS']],
  ['berth run --branch ', []],
  ['berth plan ', ['PATHS']],
  ['berth plan status --no-l', ['--no-live']],
  ['berth completion ', ['bash', 'fish', 'zsh']],
  ['berth plan --$(false)*', []],
])('bash completes %s', (line, words) => {
  expect(offered(line).sort()).toEqual(words);
});

test('it knows every flag of every command in the reference', () => {
  const reference = fs.readFileSync(projectPath('docs/cli.md'), 'utf8');
  const sections = [...reference.matchAll(/^#+ (berth .*)\n\n```\n([\s\S]*?)```/gm)];
  expect(sections.length).toBeGreaterThan(15);
  for (const [, command, help] of sections) {
    const flags = help.match(/(?<=^ {2}(-\w, )?)--[\w-]+/gm);
    expect(offered(`${command} --`).sort(), command).toEqual(flags.sort());
  }
});

test('another shell is refused, with those that there are', async () => {
  expect(await berth(['completion', 'csh'])).toMatchObject({ status: 2, stderr: expect.stringContaining('bash, zsh') });
});

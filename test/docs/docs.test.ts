import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { Metrics } from '../../src/daemon/metrics.ts';
import { berth, projectPath } from '../support/cli.ts';

const read = (file) => fs.readFileSync(projectPath(file), 'utf8');

test('the flag reference is the help of every command', async () => {
  const helpOf = async (...command) => (await berth([...command, '--help'])).stdout.trimEnd();
  const overview = await helpOf();
  const commandsIn = (help) => help.match(/^Commands:\n(.+\n?)+/m)?.[0].match(/(?<=^ {2})(?!help )[a-z]+/gm) ?? [];
  const sectionsOf = async (...command) => {
    const help = await helpOf(...command);
    const inner = await Promise.all(commandsIn(help).map((name) => sectionsOf(...command, name)));
    return [`#${'#'.repeat(command.length)} berth ${command.join(' ')}\n\n\`\`\`\n${help}\n\`\`\`\n`, ...inner.flat()];
  };
  expect(commandsIn(overview)).toEqual(expect.arrayContaining(['plan', 'run', 'demo']));
  const sections = (await Promise.all(commandsIn(overview).map((name) => sectionsOf(name)))).flat();
  const intro = 'This page is generated from `--help`. Results go to standard output, and logs to standard error.';
  await expect([`# Commands\n\n${intro}\n\n\`\`\`\n${overview}\n\`\`\`\n`, ...sections].join('\n')).toMatchFileSnapshot(
    projectPath('docs/cli.md'),
  );
});

test('the help of every command, argument and option starts in lower case', () => {
  // The test above keeps this page equal to the help. A description follows a usage line, or an indented term.
  const help = read('docs/cli.md');
  const commands = [...help.matchAll(/^Usage: .*\n\n(.*)/gm)].map(([, text]) => text);
  const terms = [...help.matchAll(/^ {2}\S.*? {2,}(\S.*)/gm)].map(([, text]) => text);
  expect(commands.length).toBeGreaterThan(10);
  expect(terms.length).toBeGreaterThan(100);
  expect([...commands, ...terms].filter((text) => !/^[a-z]/.test(text))).toEqual([]);
});

test('the manual names every metric, and no other', () => {
  const served = new Metrics().registry.getMetricsAsArray().map(({ name }) => name);
  const documented = read('docs/running.md').match(/berth_\w+/g);
  expect(documented.sort()).toEqual(served.filter((name) => name.startsWith('berth_')).sort());
});

test('every link between pages leads to a file and a heading that exist', () => {
  const pages = execFileSync('git', ['ls-files', '*.md'], { cwd: projectPath(''), encoding: 'utf8' })
    .trim()
    .split('\n');
  const prose = (page) => read(page).replace(/^```[\s\S]*?^```/gm, '');
  const anchorsOf = (page) =>
    [...prose(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const links = pages.flatMap((page) =>
    [...prose(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, target, anchor]) => ({
      page,
      file: target ? path.join(path.dirname(page), target) : page,
      anchor,
    })),
  );
  expect(links.length).toBeGreaterThan(20);
  const isBroken = ({ file, anchor }) =>
    !fs.existsSync(projectPath(file)) || (anchor && !anchorsOf(file).includes(anchor));
  expect(links.filter(isBroken)).toEqual([]);
});

import fs from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { NO_LIVE_STATE } from '../../src/api/repository.ts';
import { plan } from '../../src/plan/planner.ts';
import { projectPath } from '../support/cli.ts';
import { readFolder, SAVED_AS, useBuildTools } from './support.ts';

const example = projectPath('example-repo');
const names = fs.readdirSync(example, { recursive: true, encoding: 'utf8' }).filter((name) => name.endsWith('.yaml'));

/** What each cluster would get from the example, with every file saved in some way. */
async function delivered(save) {
  const files = names.map((name) => [name, save(fs.readFileSync(`${example}/${name}`, 'utf8'))]);
  const repository = await readFolder(Object.fromEntries(files));
  expect(repository.problems).toEqual([]);
  const planned = plan({ repository, live: NO_LIVE_STATE, now: 0 });
  const copies = planned.bindings.flatMap((binding) =>
    binding.clusters.map(({ name }) => [name, planned.render(binding, name)]),
  );
  return { config: repository.config, copies };
}

let clean: unknown;
beforeAll(async () => {
  await useBuildTools();
  clean = await delivered((text) => text);
  expect(JSON.stringify(clean)).toMatch(/"name":"checkout".*"name":"search"/);
});

test.each(Object.keys(SAVED_AS))('the example saved with %s plans the same', async (form) => {
  expect(await delivered(SAVED_AS[form])).toEqual(clean);
});

import fs from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { groupBy } from '../../src/lib/collections.ts';
import { projectPath } from '../support/cli.ts';

const DECLARATION = /^(?:export )?(?:abstract )?(?:interface|type|class|enum) (\w+)/gm;

test('no type name is declared twice', () => {
  const files = fs.readdirSync(projectPath('src'), { recursive: true }).filter((file) => /\.tsx?$/.test(file));
  const declared = files.flatMap((file) => {
    const text = fs.readFileSync(path.join(projectPath('src'), file), 'utf8');
    return Array.from(text.matchAll(DECLARATION), ([, name]) => ({ name, file }));
  });
  expect(declared.length).toBeGreaterThan(300);
  expect([...groupBy(declared, ({ name }) => name).values()].filter((same) => same.length > 1)).toEqual([]);
});

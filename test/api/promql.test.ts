// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are Berth's placeholders
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { hasBarePlaceholder, misspeltPlaceholders, queryFor } from '../../src/api/promql.ts';
import { MissingValue } from '../../src/api/substitution.ts';
import { runs } from '../source/support.ts';
import { labelText } from './label-text.ts';

const ASH = { name: 'ash.eu', labels: { team: 'a"b' } };

test.each([
  ['up{c="${cluster.name}"}', 'up{c="ash.eu"}'],
  ["up{t='${cluster.labels.team}'}", "up{t='a\\u0022b'}"],
  ['up{c=~"${cluster.name}-.*"}', 'up{c=~"ash\\u005c.eu-.*"}'],
  ['up{c!~ # why\r\n "${cluster.name}"}', 'up{c!~ # why\r\n "ash\\u005c.eu"}'],
  ['up{r=~"${cluster.region:-.*}"}', 'up{r=~".*"}'],
  ['up{c="$${cluster.name}"}', 'up{c="${cluster.name}"}'],
  [
    '# it\'s for ${cluster.region}\nup{a="#", c="${cluster.name}"}',
    '# it\'s for ${cluster.region}\nup{a="#", c="ash.eu"}',
  ],
  ['up # \u2028"${cluster.name}"', 'up # \u2028"${cluster.name}"'],
  ['label_replace(up, "a", "${1}", "b", `(.*)"`)', 'label_replace(up, "a", "${1}", "b", `(.*)"`)'],
])('%j is filled in', (query, filled) => {
  expect([queryFor(query, ASH), hasBarePlaceholder(query), misspeltPlaceholders(query)]).toEqual([filled, false, []]);
});

test('a value that the cluster lacks is not filled in as nothing', () => {
  expect(() => queryFor('up{r="${cluster.region}"}', ASH)).toThrow(MissingValue);
});

test.each([
  'up < ${cluster.labels.limit}',
  'up{c=`${cluster.name}`}',
  'up{c="\\${cluster.name}"}',
  'up{c="${cluster.name}}',
  'up{a="\\"", c=${cluster.name}}',
  'up{a="${cluster.region:-x\\}", c="${cluster.name}"}',
])('%j has a bare placeholder', (query) => {
  expect(hasBarePlaceholder(query)).toBe(true);
});

test.each([
  '${cluster.nmae}',
  '${clustr.name}',
  '${Cluster.Name}',
  '${ cluster.name }',
  '${cluster}',
  '${cluster_name}',
  '${cluster.labels}',
  '${cluster.name',
])('%s is misspelt', (text) => {
  expect(misspeltPlaceholders(`up{c="${text}"}`)).toEqual([text]);
});

test('a named group of label_replace is no placeholder', () => {
  expect(misspeltPlaceholders('label_replace(up, "c", "${cluster}", "i", "(?P<cluster>.*)")')).toEqual([]);
});

test('any text gives one string that holds it, and leaves the rest of the query alone', () => {
  const property = (team, quote, operator) => {
    const [before, after] = [`up{team${operator}${quote}`, `${quote}, job="web"} > 0`];
    const query = queryFor(`${before}\${cluster.labels.team}${after}`, { name: 'ash', labels: { team } });
    const inside = query.slice(before.length, -after.length);
    expect(query).toBe(before + inside + after);
    expect(inside).toMatch(/^([^"'\\\n\r]|\\u[0-9a-f]{4})*$/);
    const read = JSON.parse(`"${inside}"`);
    if (operator.endsWith('~')) expect(`${team}!`.match(new RegExp(`^(?:${read})`, 'u'))?.[0]).toBe(team);
    else expect(read).toBe(team);
  };
  fc.assert(
    fc.property(labelText, fc.constantFrom('"', "'"), fc.constantFrom('=', '!=', '=~', '!~'), property),
    runs(1000),
  );
});

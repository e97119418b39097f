import fs from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { Metrics } from '../../src/daemon/metrics.ts';
import { projectPath } from '../support/cli.ts';
import { startPrometheus } from '../support/prometheus.ts';

const { panels, templating } = JSON.parse(fs.readFileSync(projectPath('charts/berth/samples/dashboard.json'), 'utf8'));
const targets = panels.flatMap((panel) => panel.targets);

/** Each series that Berth serves, with its labels. */
const served = new Map(
  new Metrics().registry
    .getMetricsAsArray()
    .map(({ name, type, labelNames }) => (type === 'histogram' ? [`${name}_bucket`, ['le']] : [name, labelNames])),
);

test('the dashboard names only metrics and labels that Berth serves', () => {
  expect(targets.length).toBeGreaterThan(10);
  for (const { expr, legendFormat = '' } of targets) {
    // What is left without selectors, ranges, groupings, functions and operators.
    const names = expr.replace(/\{.*?\}|\[.*?\]|\w+ by \(.*?\)|\w+\(|\b(and|or)\b/g, ' ').match(/\b[a-z_]\w*/gi);
    expect([...served.keys()], expr).toEqual(expect.arrayContaining(names));
    const grouped = expr.match(/(?<=by \().*?(?=\))/)?.[0].split(', ') ?? [];
    const labels = [...grouped, ...(legendFormat.match(/(?<=\{\{)\w+/g) ?? [])];
    expect(['instance', ...served.get(names[0])], expr).toEqual(expect.arrayContaining(labels));
  }
  expect(served.has(/^label_values\((\w+), job\)$/.exec(templating.list[1].query)[1])).toBe(true);
});

test('a real Prometheus parses each of its queries', async () => {
  const prometheus = await startPrometheus();
  onTestFinished(prometheus.stop);
  for (const { expr } of targets) {
    const query = expr.replaceAll('$__rate_interval', '1m').replaceAll('$job', 'test');
    expect(query).not.toContain('$');
    expect(await prometheus.query(query), expr).toMatchObject({ status: 'success' });
  }
});

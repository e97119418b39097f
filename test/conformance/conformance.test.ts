import fs from 'node:fs';
import { beforeAll, describe, expect, test } from 'vitest';
import { NO_LIVE_STATE, plan } from '../../src/index.ts';
import { errorsOf, read } from '../source/support.ts';

// Each file holds a generated fleet and its cases, with the answers that a running Karmada gave.
const FLEETS = fs.readdirSync(new URL('.', import.meta.url)).filter((name) => name.endsWith('.json'));

async function planOf(objects, live = NO_LIVE_STATE) {
  const repository = await read({ 'all.yaml': objects.map((object) => JSON.stringify(object)).join('\n---\n') });
  expect(errorsOf(repository)).toEqual([]);
  return plan({ repository, live, now: 0 });
}

function expectAnswer(planned, { name, objects }, recorded) {
  const { scheduled, policy, clusters } = planned.bindings.find(
    ({ resource }) => resource.namespace === name && resource.kind === objects[0].kind && resource.name === 'app',
  );
  expect(scheduled).toBe(recorded.scheduled);
  if (!scheduled) return;
  expect(policy.name).toBe(recorded.policy);
  expect(Object.fromEntries(clusters.map(({ name, replicas = null }) => [name, replicas]))).toEqual(recorded.clusters);
}

/** The fields that the recording kept of a manifest. */
function recordedPart({ metadata: { labels = {}, annotations = {} }, spec }) {
  const kept = ['name', 'image', 'command', 'args', 'env'];
  const pick = (container) => Object.fromEntries(kept.map((field) => [field, container[field]]));
  return { labels, annotations, replicas: spec?.replicas, containers: spec?.template.spec.containers.map(pick) };
}

function deliveredTo(planned, namespace) {
  const delivered = {};
  for (const binding of planned.bindings.filter(({ resource }) => resource.namespace === namespace)) {
    for (const { name } of binding.clusters) {
      const { manifest } = planned.render(binding, name);
      delivered[name] = { ...delivered[name], [`${manifest.kind}/${manifest.metadata.name}`]: recordedPart(manifest) };
    }
  }
  return delivered;
}

function karmadasBinding({ name: namespace, objects: [{ apiVersion, kind, spec }], expect: recorded }) {
  const clusters = Object.entries(recorded.clusters).map(([name, replicas]) => ({ name, replicas }));
  return {
    apiVersion: 'work.karmada.io/v1alpha2',
    kind: 'ResourceBinding',
    metadata: { namespace, name: `app-${kind.toLowerCase()}` },
    spec: { resource: { apiVersion, kind, namespace, name: 'app' }, replicas: spec.replicas, clusters },
  };
}

describe.each(FLEETS)('%s', (file) => {
  const { clusters, cases } = JSON.parse(fs.readFileSync(new URL(file, import.meta.url), 'utf8'));
  const scaled = cases.filter((each) => each.scaled);
  let first;
  let second;

  beforeAll(async () => {
    first = await planOf([...clusters, ...cases.flatMap(({ objects }) => objects)]);
    const resized = scaled.flatMap(({ objects: [app, ...policies], scaled: { replicas } }) => [
      { ...app, spec: { ...app.spec, replicas } },
      ...policies,
    ]);
    second = await planOf([...clusters, ...resized], { clusters, bindings: scaled.map(karmadasBinding) });
  });

  test.each(cases)('$name is placed as Karmada placed it', (each) => {
    expectAnswer(first, each, each.expect);
  });

  test.each(cases.filter((each) => each.expect.delivered))('$name is rendered as Karmada rendered it', (each) => {
    expect(deliveredTo(first, each.name)).toEqual(each.expect.delivered);
  });

  test.each(scaled)('$name scales as it did under Karmada', (each) => {
    expectAnswer(second, each, each.scaled.expect);
  });
});

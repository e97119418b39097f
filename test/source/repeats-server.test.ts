import { afterAll, expect, test } from 'vitest';
import { startSandbox } from '../../src/sandbox/sandbox.ts';
import { until } from '../../src/sandbox/until.ts';
import { BUILT_IN_KINDS } from '../../src/source/check/catalog.ts';
import { objectsIn } from '../e2e/objects.ts';
import { read } from './support.ts';

const sandbox = await startSandbox(['ash']);
afterAll(() => sandbox.stop());
const { ash } = sandbox.servers;
const { deployment, service, object } = objectsIn('default');

const refusalOf = (value) =>
  ash.apply(value).then(
    () => '',
    ({ message }) => message,
  );
async function isNamed(value, others = []) {
  const { problems } = await read({ 'a.json': [value, ...others].map((each) => JSON.stringify(each)).join('\n') });
  return problems.some(({ message }) => message.includes(' repeats '));
}

async function openApi() {
  const get = async (path) => {
    const answer = await ash.get(path);
    return typeof answer === 'string' ? JSON.parse(answer) : answer;
  };
  const groups = Object.keys((await get('/openapi/v3')).paths).filter((path) => /^(api|apis\/.+)\/v\w+$/.test(path));
  const documents = await Promise.all(groups.map((path) => get(`/openapi/v3/${path}`)));
  return Object.assign({}, ...documents.map(({ components }) => components.schemas));
}

/** For each list under a schema, the least value in which that list has one item twice. */
function* doubledLists(schemas, schema, path, above) {
  const nameOf = (at) => (at.$ref ?? at.allOf?.[0].$ref)?.split('/').pop();
  const resolved = (at) => schemas[nameOf(at)] ?? at;
  const name = nameOf(schema);
  if (above.filter((outer) => name && outer === name).length > (name?.endsWith('JSONSchemaProps') ? 1 : 0)) return;
  const inside = function* (inner, step, wrap) {
    for (const found of doubledLists(schemas, inner, `${path}.${step}`, [...above, name])) {
      yield { ...found, value: wrap(found.value) };
    }
  };
  const { items, properties = {}, additionalProperties, ...rest } = resolved(schema);
  if (items) {
    const sample = (at) => ({ string: 'a', integer: 1, object: {} })[resolved(at).type] ?? 'a';
    const keys = rest['x-kubernetes-list-map-keys']?.map((key) => [key, sample(resolved(items).properties[key])]);
    const item = keys ? Object.fromEntries(keys) : sample(items);
    yield { path, value: [item, item], isKeyed: ['map', 'set'].includes(rest['x-kubernetes-list-type']) };
    yield* inside(items, '*', (value) => [keys ? { ...item, ...value } : value]);
  }
  if (typeof additionalProperties === 'object') yield* inside(additionalProperties, 'a', (value) => ({ a: value }));
  for (const [field, inner] of Object.entries(properties)) {
    if (field !== 'status') yield* inside(inner, field, (value) => ({ [field]: value }));
  }
}

test('of every list of every built-in kind, a repeat is named exactly where the server refuses it', async () => {
  const schemas = await openApi();
  const wrong = [];
  let refusals = 0;
  for (const schema of Object.values(schemas)) {
    const { group, version, kind } = schema['x-kubernetes-group-version-kind']?.[0] ?? {};
    const known = BUILT_IN_KINDS.get(`${kind}.${group}`);
    for (const { path, value, isKeyed } of known ? doubledLists(schemas, schema, kind, []) : []) {
      // The reader drops these, as it does what else a server fills in.
      if (/^\w+\.metadata\.(managedFields|ownerReferences)/.test(path)) continue;
      const metadata = { name: 'a', namespace: known.clusterScoped ? undefined : 'default', ...value.metadata };
      const whole = { ...value, apiVersion: group ? `${group}/${version}` : version, kind, metadata };
      const refused = isKeyed && (await refusalOf(whole)).includes('duplicate entries');
      if (refused) refusals++;
      if (refused !== (await isNamed(whole))) wrong.push(`${path} is ${refused ? 'refused' : 'taken'}`);
    }
  }
  expect(wrong).toEqual([]);
  expect(refusals).toBeGreaterThan(300);
});

const inPod = (pod) => deployment('web', 1, { pod });
const withPorts = (...ports) => deployment('web', 1, { container: { ports } });
const servicePorts = (...ports) => service('web', { type: 'NodePort', ports });
const spread = (whenUnsatisfiable) => ({ maxSkew: 1, topologyKey: 'zone', whenUnsatisfiable });
const mounts = (...paths) =>
  deployment('web', 1, {
    container: { volumeMounts: paths.map((mountPath) => ({ name: 'a', mountPath })) },
    pod: { volumes: [{ name: 'a', emptyDir: {} }] },
  });

test.each([
  [
    'a port with and without its protocol',
    true,
    withPorts({ containerPort: 53 }, { containerPort: 53, protocol: 'TCP' }),
  ],
  ['a port over TCP and UDP', false, withPorts({ containerPort: 53 }, { containerPort: 53, protocol: 'UDP' })],
  ["a port's name", true, withPorts({ containerPort: 1, name: 'a' }, { containerPort: 2, name: 'a' })],
  ['a host port', true, withPorts({ containerPort: 1, hostPort: 9 }, { containerPort: 2, hostPort: 9 })],
  ['host port 0', false, withPorts({ containerPort: 1, hostPort: 0 }, { containerPort: 2, hostPort: 0 })],
  ['a container as an init container', true, inPod({ initContainers: [{ name: 'main', image: 'a' }] })],
  ['a pull secret with no name', true, inPod({ imagePullSecrets: [{}, { name: '' }] })],
  ['a toleration', false, inPod({ tolerations: [{ operator: 'Exists' }, { operator: 'Exists' }] })],
  ['a topology key', false, inPod({ topologySpreadConstraints: [spread('DoNotSchedule'), spread('ScheduleAnyway')] })],
  ['a volume at two paths', false, mounts('/a', '/b')],
  ["a Service's port", true, servicePorts({ name: 'a', port: 1 }, { name: 'b', port: 1, protocol: 'TCP' })],
  ["a Service's port name", true, servicePorts({ name: 'a', port: 1 }, { name: 'a', port: 2 })],
  ['a node port', true, servicePorts({ name: 'a', port: 1, nodePort: 30001 }, { name: 'b', port: 2, nodePort: 30001 })],
  ['a key as text and as bytes', true, object('v1', 'ConfigMap', 'a', { data: { a: '' }, binaryData: { a: '' } })],
])('%s twice is refused: %s', async (_, refused, value) => {
  expect(await refusalOf(value)).toMatch(refused ? /duplicate|already allocated/i : /^$/);
  expect(await isNamed(value)).toBe(refused);
});

test("a CRD's list types decide for its kind", async () => {
  const set = { type: 'array', 'x-kubernetes-list-type': 'set', items: { type: 'string' } };
  const properties = {
    routes: {
      type: 'array',
      'x-kubernetes-list-type': 'map',
      'x-kubernetes-list-map-keys': ['port'],
      items: { type: 'object', properties: { port: { type: 'integer', default: 80 } } },
    },
    plain: { type: 'array', items: { type: 'object', properties: { hosts: set } } },
    zones: { type: 'object', additionalProperties: set },
  };
  const schema = { openAPIV3Schema: { type: 'object', properties: { spec: { type: 'object', properties } } } };
  const crd = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'widgets.example.com' },
    spec: {
      group: 'example.com',
      scope: 'Namespaced',
      names: { kind: 'Widget', plural: 'widgets' },
      versions: [{ name: 'v1', served: true, storage: true, schema }],
    },
  };
  const widget = (spec, metadata) => object('example.com/v1', 'Widget', 'a', { spec }, metadata);
  await ash.apply(crd);
  await until('the kind to be served', async () => (await refusalOf(widget({}))) === '', 60_000);
  for (const [refused, value] of [
    [true, widget({ routes: [{}, { port: 80 }] })],
    [false, widget({ routes: [{}, { port: 81 }], plain: [{}, {}] })],
    [true, widget({ plain: [{ hosts: ['a', 'a'] }] })],
    [true, widget({ zones: { eu: ['a', 'a'] } })],
    [true, widget({}, { finalizers: ['a/b', 'a/b'] })],
  ]) {
    expect(await refusalOf(value)).toMatch(refused ? /duplicate entries/ : /^$/);
    expect(await isNamed(value, [crd])).toBe(refused);
  }
});

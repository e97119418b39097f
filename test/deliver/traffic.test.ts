import { expect, test } from 'vitest';
import { DnsEndpoints } from '../../src/traffic/dns.ts';
import { copyOf } from '../../src/traffic/slices.ts';

const HOST = 'shop.example.com';

function ingress(name, addresses, { hosts = [HOST], path = '/', ttl = undefined } = {}) {
  const annotations = ttl && { 'external-dns.kubernetes.io/ttl': ttl };
  const rules = hosts.map((host) => ({ host, http: { paths: [{ path }] } }));
  return { namespace: 'shop', name, addresses, object: { metadata: { name, annotations }, spec: { rules } } };
}
const [ASH, BIRCH] = [{ ip: '192.0.2.1' }, { ip: '192.0.2.2' }];
const record = (dnsName, ...targets) => ({ dnsName, recordType: 'A', targets });
const recordsOf = (dns) => dns.wanted().map(({ object }) => object.spec.endpoints);

test('ingresses that share a host agree on its type, its targets and its time to live', () => {
  const dns = new DnsEndpoints([
    ingress('a', [ASH], { ttl: '300' }),
    ingress('b', [BIRCH, { hostname: 'lb.example.net' }], { ttl: '1m30s' }),
    ingress('c', [{ hostname: 'lb.example.net' }]),
  ]);
  expect(recordsOf(dns)).toEqual(Array(3).fill([{ ...record(HOST, ASH.ip, BIRCH.ip), recordTTL: 90 }]));
  expect([...dns.warnings]).toEqual([expect.stringContaining('leaves out lb.example.net')]);
});

test('a host whose paths are on different clusters is warned of', () => {
  const warnings = (api) => [
    ...new DnsEndpoints([ingress('a', [ASH, BIRCH]), ingress('b', api, { path: '/api' })]).warnings,
  ];
  expect(warnings([ASH, BIRCH])).toEqual([]);
  expect(warnings([ASH])).toEqual([expect.stringMatching(/shop\/a, shop\/b: .* only some of its paths/)]);
});

test('an ingress with no address keeps its last records, but not against one that has an address', () => {
  const [{ asStored, amended }] = new DnsEndpoints([
    ingress('a', [], { hosts: [HOST, 'own.example.com'] }),
    ingress('b', [BIRCH]),
  ]).wanted();
  const next = amended({ spec: { endpoints: [record('own.example.com', ASH.ip), record(HOST, ASH.ip)] } });
  expect([asStored, next.spec.endpoints]).toEqual([true, [record('own.example.com', ASH.ip), record(HOST, BIRCH.ip)]]);
  expect(amended(next)).toBeUndefined();
});

test.each(['0', '-1', 'soon', '500ms', '4294967296'])('the time to live %s is left out, with a warning', (ttl) => {
  const dns = new DnsEndpoints([ingress('a', [ASH], { ttl })]);
  expect(recordsOf(dns)).toEqual([[record(HOST, ASH.ip)]]);
  expect([...dns.warnings]).toEqual([expect.stringContaining('ttl has no effect')]);
});

test("a shared hostname stays one DNS label, and differs for each cluster's name", () => {
  const slice = {
    metadata: { name: 'db' },
    addressType: 'IPv4',
    endpoints: [{ addresses: [ASH.ip], hostname: 'db-0' }],
  };
  const clusters = ['eu.west', 'eu-west', `${'a'.repeat(70)}1`, `${'a'.repeat(70)}2`];
  const names = clusters.map((cluster) => copyOf(slice, 'db', cluster, () => true).endpoints[0].hostname);
  expect(new Set(names).size).toBe(clusters.length);
  for (const name of names) expect(name).toMatch(/^db-0-[a-z0-9-]{0,57}[a-z0-9]$/);
});

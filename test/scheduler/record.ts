import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { findCondition } from '../../src/api/common.ts';
import { hasStatus } from '../../src/kube/errors.ts';
import { PODS } from '../../src/kube/paths.ts';
import { OwnedProcess } from '../../src/sandbox/owned.ts';
import { pathOf, startSandbox } from '../../src/sandbox/sandbox.ts';
import { findTool } from '../../src/sandbox/tools.ts';
import { caseOf, fingerprintOf } from './cases.ts';

const CASES = Number(process.argv[2] ?? 408);
const BATCH = 68;
/** Admission reads quotas, LimitRanges and RuntimeClasses from caches, and nothing tells when those have caught up. */
const ADMISSION_LAG_MS = 5000;
const ABOUT =
  'The cases are generated: caseOf(seed) in cases.ts makes each one, and the fingerprint is a digest of it. ' +
  '`npm run record:scheduler` creates a case on a real API server, adds copies of its pod until admission refuses one ' +
  'or the nodes cannot hold more, and runs the real kube-scheduler. bound is how many of the copies it bound.';

if (!Number.isInteger(CASES) || CASES < 1) throw new Error('Give the number of cases, such as 408.');

async function prepare(server, { name, nodes, pods, runtimeClasses, limitRanges, quotas }) {
  const create = (object) =>
    server.send('POST', pathOf({ ...object, metadata: { ...object.metadata, name: '' } }), object);
  const setStatus = (object) => server.merge(`${pathOf(object)}/status`, { status: object.status });
  for (const namespace of [name, `${name}-other`]) {
    await create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
  }
  // The pods come before the namespace's limits, which would refuse or change some of them.
  for (const object of [...nodes, ...pods, ...runtimeClasses, ...limitRanges, ...quotas]) await create(object);
  for (const object of [...pods.filter(({ status }) => status.phase !== 'Running'), ...quotas]) await setStatus(object);
}

/** Gives the refusal that ended it, if one did. */
async function fill(server, { name, nodes, template }) {
  const most = nodes.reduce((sum, { status }) => sum + Number(status.allocatable.pods), 1);
  for (let copy = 0; copy < most; copy++) {
    const pod = { ...template, metadata: { ...template.metadata, name: `copy-${copy}` } };
    try {
      await server.send('POST', `/api/v1/namespaces/${name}/pods`, pod);
    } catch (error) {
      if (!hasStatus(error, 403) && !hasStatus(error, 422)) throw error;
      return error.message;
    }
  }
}

async function podsWhere(server, fieldSelector) {
  const pods = [];
  for await (const { items } of server.connection.pages(PODS, { fieldSelector })) pods.push(...items);
  return pods.filter(({ metadata }) => metadata.name.startsWith('copy-'));
}

async function record(seeds) {
  const sandbox = await startSandbox(['member']);
  const server = sandbox.servers.member;
  let scheduler: OwnedProcess | undefined;
  try {
    const cases = seeds.map((seed) => caseOf(seed));
    await pLimit(4).map(cases, (one) => prepare(server, one));
    await sleep(ADMISSION_LAG_MS);
    const refusals = await pLimit(4).map(cases, (one) => fill(server, one));
    // It starts last, so that it knows every node and pod before it binds the first.
    const flags = ['--leader-elect=false', '--secure-port=0', '--kube-api-qps=1000', '--kube-api-burst=1000'];
    const log = path.join(sandbox.dir, 'kube-scheduler.log');
    scheduler = new OwnedProcess(
      await findTool('kube-scheduler'),
      [`--kubeconfig=${server.kubeconfig}`, ...flags],
      log,
    );
    const isJudged = ({ status }) => findCondition(status.conditions, 'PodScheduled')?.reason === 'Unschedulable';
    const isDone = () => sleep(4000).then(async () => (await podsWhere(server, 'spec.nodeName=')).every(isJudged));
    await scheduler.until('every pod to be bound or refused', isDone, 900_000);
    const bound = await podsWhere(server, 'spec.nodeName!=');
    const answers = cases.map((one, at) => ({
      seed: seeds[at],
      fingerprint: fingerprintOf(one),
      bound: bound.filter(({ metadata }) => metadata.namespace === one.name).length,
      refused: refusals[at]?.replace(/^.*?is (forbidden|invalid): /, '').slice(0, 60),
    }));
    return { answers, version: (await server.get('/version')).gitVersion };
  } finally {
    await scheduler?.stop();
    await sandbox.stop();
  }
}

const lines = [];
let kubernetes = '';
for (let first = 0; first < CASES; first += BATCH) {
  const { answers, version } = await record(
    Array.from({ length: Math.min(BATCH, CASES - first) }, (_, at) => first + at),
  );
  lines.push(...answers.map((answer) => JSON.stringify(answer)));
  kubernetes = version;
  console.error(`Recorded ${lines.length} of ${CASES} cases.`);
}
const heading = JSON.stringify({ about: ABOUT, kubernetes }).slice(0, -1);
fs.writeFileSync(new URL('answers.json', import.meta.url), `${heading},"cases":[\n${lines.join(',\n')}\n]}\n`);

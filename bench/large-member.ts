import { once } from 'node:events';
import http from 'node:http';
import type { AddressInfo } from 'node:net';
import { pipeline } from 'node:stream/promises';
import { ApiError } from '../src/kube/errors.ts';
import type { Server } from '../src/sandbox/server.ts';

const PODS_PER_NODE = 30;
const PODS_PER_WORKLOAD = 10;
const CHANGE_MS = 20;
const CREATED = '2026-01-01T00:00:00Z';

const uid = (index: number) => `7c1f0a52-93d4-4b6e-8a10-${index.toString(16).padStart(12, '0')}`;
const nodeName = (index: number) => `node-${index}.pool.example.internal`;
const conditions = (...types: string[]) =>
  types.map((type) => ({ type, status: 'True', lastProbeTime: null, lastTransitionTime: CREATED }));

/** Servers send these with every object, and they are much of its size. */
function managedFields(manager: string, fields: number): object[] {
  const names = Array.from({ length: fields }, (_, at) => [`f:field${at}`, { '.': {}, 'f:name': {}, 'f:value': {} }]);
  return [{ manager, operation: 'Update', time: CREATED, fieldsType: 'FieldsV1', fieldsV1: Object.fromEntries(names) }];
}

function node(index: number): object {
  const name = nodeName(index);
  const labels = {
    'kubernetes.io/hostname': name,
    'kubernetes.io/arch': 'amd64',
    'kubernetes.io/os': 'linux',
    'topology.kubernetes.io/zone': `zone-${index % 3}`,
    'node.kubernetes.io/instance-type': `type-${index % 4}`,
    'example.com/instance-id': `i-${index}`,
  };
  const allocatable = { cpu: '31850m', memory: '127000Mi', 'ephemeral-storage': '200Gi', pods: '110' };
  const images = Array.from({ length: 30 }, (_, at) => ({ names: [`registry.example/app-${at}:1.0`], sizeBytes: 1e8 }));
  return {
    metadata: { name, uid: uid(index), resourceVersion: '1', labels, managedFields: managedFields('kubelet', 50) },
    spec: { taints: index % 4 ? undefined : [{ key: 'dedicated', value: 'batch', effect: 'NoSchedule' }] },
    status: { allocatable, capacity: allocatable, conditions: conditions('Ready'), images },
  };
}

/** About 6 kB. A later `generation` is the pod that replaces it. */
function pod(index: number, nodes: number, generation = 0, resourceVersion = '1'): object {
  const workload = Math.floor(index / PODS_PER_WORKLOAD);
  const [app, hash] = [`app-${workload}`, (workload * 2_654_435_761).toString(16)];
  const requests = { cpu: `${100 + ((workload * 137) % 1400)}m`, memory: `${128 + ((workload * 911) % 5000)}Mi` };
  const env = Array.from({ length: 15 }, (_, at) => ({ name: `SETTING_${at}`, value: `value-${workload}-${at}` }));
  const image = `registry.example/${app}:1.0`;
  return {
    metadata: {
      name: `${app}-${hash}-${index}-${generation}`,
      namespace: `team-${workload % 100}`,
      uid: uid(index + generation * 1e6),
      resourceVersion,
      creationTimestamp: CREATED,
      labels: { app, 'app.kubernetes.io/name': app, 'app.kubernetes.io/version': '1.0', 'pod-template-hash': hash },
      ownerReferences: [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', name: `${app}-${hash}`, controller: true }],
      managedFields: [...managedFields('kube-controller-manager', 55), ...managedFields('kubelet', 25)],
    },
    spec: {
      nodeName: nodeName((index * 7 + generation) % nodes),
      containers: [{ name: 'app', image, env, resources: { requests }, ports: [{ containerPort: 8080 }] }],
    },
    status: {
      phase: 'Running',
      conditions: conditions('Initialized', 'Ready', 'ContainersReady', 'PodScheduled'),
      containerStatuses: [{ name: 'app', image, ready: true, state: { running: { startedAt: CREATED } } }],
    },
  };
}

/**
 * A stand-in for a large member's API server. It makes up the nodes and pods, replaces 50 pods a second while they
 * are watched, and passes every other request to a real server.
 */
export class LargeMember {
  readonly pods: number;
  /** The lists of nodes or pods that were begun. */
  lists = 0;
  watches = 0;
  replaced = 0;
  readonly #server = http.createServer((request, response) => this.#answer(request, response));

  constructor(
    private readonly real: Server,
    readonly nodes: number,
  ) {
    this.pods = nodes * PODS_PER_NODE;
  }

  async listen(): Promise<string> {
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  async stop(): Promise<void> {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  #answer({ url: path = '' }: http.IncomingMessage, response: http.ServerResponse): void {
    const { pathname, searchParams: query } = new URL(path, 'http://127.0.0.1');
    const plural = /^\/api\/v1\/(nodes|pods)$/.exec(pathname)?.[1];
    if (!plural) {
      void this.#forward(path, response);
      return;
    }
    response.writeHead(200, { 'content-type': 'application/json' });
    if (query.has('watch')) this.#watch(plural, Number(query.get('timeoutSeconds')), response);
    else response.end(JSON.stringify(this.#page(plural, Number(query.get('continue')), Number(query.get('limit')))));
  }

  #page(plural: string, from: number, limit: number): object {
    if (from === 0) this.lists++;
    const total = plural === 'nodes' ? this.nodes : this.pods;
    const length = Math.min(limit || total, total - from);
    const items = Array.from({ length }, (_, at) =>
      plural === 'nodes' ? node(from + at) : pod(from + at, this.nodes),
    );
    return {
      metadata: { resourceVersion: '1', continue: from + length < total ? String(from + length) : undefined },
      items,
    };
  }

  #watch(plural: string, seconds: number, response: http.ServerResponse): void {
    this.watches++;
    response.flushHeaders();
    const replace = () => {
      const [index, generation] = [this.replaced % this.pods, Math.floor(this.replaced / this.pods)];
      const version = 2 * ++this.replaced;
      const events = [
        { type: 'DELETED', object: pod(index, this.nodes, generation, String(version)) },
        { type: 'ADDED', object: pod(index, this.nodes, generation + 1, String(version + 1)) },
      ];
      for (const event of events) response.write(`${JSON.stringify(event)}\n`);
    };
    const churn = plural === 'pods' ? setInterval(replace, CHANGE_MS) : undefined;
    const timeout = setTimeout(() => {
      clearInterval(churn);
      response.end();
    }, seconds * 1000);
    response.on('close', () => {
      clearInterval(churn);
      clearTimeout(timeout);
    });
  }

  async #forward(path: string, response: http.ServerResponse): Promise<void> {
    try {
      const answer = await this.real.connection.stream({ method: 'GET', path });
      response.writeHead(200, { 'content-type': answer.headers['content-type'] }).flushHeaders();
      await pipeline(answer, response);
    } catch (error) {
      if (response.headersSent) response.destroy();
      else response.writeHead(error instanceof ApiError ? error.status : 502).end();
    }
  }
}

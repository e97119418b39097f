import { sameJson } from '../../src/api/object.ts';
import { overlaid, serverSideApply, withOwners } from './managed-fields.ts';

const BUILT_IN = [
  ...['ConfigMap', 'Secret', 'Service', 'Event', 'Pod', 'LimitRange', 'ResourceQuota'].map((kind) => ['v1', kind]),
  ['v1', 'Namespace', false],
  ['v1', 'Node', false],
  ['apps/v1', 'Deployment'],
  ['batch/v1', 'Job'],
  ['autoscaling/v1', 'HorizontalPodAutoscaler'],
  ['autoscaling/v2', 'HorizontalPodAutoscaler'],
  ['coordination.k8s.io/v1', 'Lease'],
  ['discovery.k8s.io/v1', 'EndpointSlice'],
  ['apiextensions.k8s.io/v1', 'CustomResourceDefinition', false],
].map(([apiVersion, kind, namespaced = true]) => ({ apiVersion, kind, namespaced, plural: `${kind.toLowerCase()}s` }));

const ROUTE =
  /^\/(?:api|apis\/([^/]+))\/([^/]+)(?:\/namespaces\/([^/]+)(?=\/))?(?:\/([^/]+))?(?:\/([^/]+))?(?:\/(status))?$/;

export class Refusal extends Error {
  constructor(code, reason, message, details = {}) {
    super(message);
    this.body = { kind: 'Status', status: 'Failure', code, reason, message, details };
  }
}

const notFound = (kind, name) => new Refusal(404, 'NotFound', `${kind} "${name}" not found`, { kind, name });
const conflict = (name) => new Refusal(409, 'Conflict', `Operation cannot be fulfilled on "${name}"`);
const idOf = ({ namespace = '', name }) => `${namespace}/${name}`;

const hasLabel = ({ metadata: { labels = {} } }, key, value) => key in labels && (!value || labels[key] === value);

function selector(namespace, query) {
  const terms = (name) => (query.get(name)?.split(',') ?? []).map((term) => term.split('='));
  const [labels, fields] = [terms('labelSelector'), terms('fieldSelector')];
  return (object) =>
    object !== undefined &&
    (!namespace || object.metadata.namespace === namespace) &&
    labels.every(([key, value]) =>
      key.endsWith('!') ? !hasLabel(object, key.slice(0, -1), value) : hasLabel(object, key, value),
    ) &&
    fields.every(([key, value]) => key !== 'metadata.name' || object.metadata.name === value);
}

/** A stand-in for kube-apiserver and etcd. contract.test.ts holds it to the real one. Stored objects never change. */
export class ApiServer {
  /** Each is told of every change: `{ kind, before, after, by, version }`. */
  listeners = new Set();
  #types = [...BUILT_IN];
  #objects = new Map();
  #history = [];
  #version = 1;
  #compacted = 0;

  constructor(name, now) {
    Object.assign(this, { name, now });
    for (const one of ['default', 'kube-system'])
      this.put({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: one } });
  }

  get(kind, namespace, name) {
    return this.#objects.get(kind)?.get(idOf({ namespace, name }));
  }

  all(kind) {
    return [...(this.#objects.get(kind)?.values() ?? [])];
  }

  /** A create or an update, by anyone but Berth. */
  put(object, manager = 'kubectl-edit', subresource = undefined) {
    const before = this.get(object.kind, object.metadata.namespace, object.metadata.name);
    const writer = { manager, operation: 'Update', apiVersion: object.apiVersion, subresource };
    return this.#store(before, withOwners(before, object, writer), manager);
  }

  delete(object, by = 'kubectl') {
    const { metadata } = object;
    if (!metadata.finalizers?.length) return this.#commit(object, undefined, by);
    const deletionTimestamp = metadata.deletionTimestamp ?? this.#timestamp();
    return this.#store(object, { ...object, metadata: { ...metadata, deletionTimestamp } }, by);
  }

  /** Watches can no longer start from before now. */
  compact() {
    [this.#compacted, this.#history] = [this.#version, []];
  }

  /** Gives a status and a body. For a watch it gives `watch`, which takes a receiver and gives a way to stop. */
  handle({ method, path, headers = {}, body }) {
    const [pathname, search] = path.split('?');
    try {
      const query = new URLSearchParams(search);
      return { status: 200, ...this.#route(method, pathname, query, headers, body && JSON.parse(body)) };
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      return { status: error.body.code, body: error.body };
    }
  }

  #route(method, pathname, query, headers, body) {
    if (pathname === '/readyz') return { body: 'ok' };
    if (pathname === '/version') return { body: { gitVersion: 'v1.33.0' } };
    if (pathname === '/api' || pathname === '/apis') return { body: this.#groups(pathname === '/api', headers.accept) };
    const [, group, version, namespace, plural, name, subresource] = ROUTE.exec(pathname) ?? [];
    const types = this.#types.filter(({ apiVersion }) => apiVersion === (group ? `${group}/${version}` : version));
    if (!plural && types.length > 0) {
      return { body: { resources: types.map(({ plural, kind, namespaced }) => ({ name: plural, kind, namespaced })) } };
    }
    const { kind, apiVersion } = types.find((type) => type.plural === plural) ?? {};
    if (!kind) throw new Refusal(404, 'NotFound', 'the server could not find the requested resource');
    if (method === 'GET' && !name) {
      const matches = selector(namespace, query);
      if (!query.has('watch')) return { body: this.#list(kind, matches, query) };
      return { watch: (send) => this.#watch(kind, matches, Number(query.get('resourceVersion')), send) };
    }

    const isApply = headers['content-type'] === 'application/apply-patch+yaml';
    const before = this.get(kind, namespace, name ?? body.metadata.name);
    if (!before && name && !isApply) throw notFound(plural, name);
    if (method === 'GET') return { body: before };
    if (!before && namespace && !this.get('Namespace', '', namespace)) throw notFound('namespaces', namespace);
    if (before && !name) throw new Refusal(409, 'AlreadyExists', `${plural} "${body.metadata.name}" already exists`);
    const asked = (method === 'DELETE' ? body.preconditions : body.metadata) ?? {};
    const differs = (field) => before && asked[field] && asked[field] !== before.metadata[field];
    if (differs('uid') && method === 'PATCH') throw new Refusal(422, 'Invalid', 'metadata.uid: field is immutable');
    if (differs('uid') || differs('resourceVersion')) throw conflict(name);
    if (method === 'DELETE') return { body: this.delete(before, 'berth') ?? { kind: 'Status', status: 'Success' } };
    // Nothing reads them back.
    if (kind === 'Event') return { body };

    const manager = query.get('fieldManager');
    const writer = { manager, operation: isApply ? 'Apply' : 'Update', apiVersion, subresource };
    const { status, ...rest } = body;
    const given = subresource ? { status } : rest;
    const after = isApply
      ? serverSideApply(before, given, writer)
      : withOwners(before, overlaid(before, given, true), writer);
    return { body: query.has('dryRun') ? after : this.#store(before, after, manager) };
  }

  #groups(isCore, accept = '') {
    const types = this.#types.filter(({ apiVersion }) => (apiVersion === 'v1') === isCore);
    const versions = [...new Set(types.map(({ apiVersion }) => apiVersion))];
    const groupOf = (apiVersion) => (isCore ? undefined : apiVersion.split('/')[0]);
    const groups = [...new Set(versions.map(groupOf))].map((name) => [
      name,
      versions.filter((one) => groupOf(one) === name),
    ]);
    if (!accept.includes('APIGroupDiscoveryList')) {
      return {
        groups: groups.map(([name, own]) => ({ name, versions: own.map((groupVersion) => ({ groupVersion })) })),
      };
    }
    const described = (apiVersion) => ({
      version: apiVersion.split('/').at(-1),
      resources: types
        .filter((type) => type.apiVersion === apiVersion)
        .map(({ plural, kind }) => ({ resource: plural, responseKind: { kind } })),
    });
    return { items: groups.map(([name, own]) => ({ metadata: { name }, versions: own.map(described) })) };
  }

  /** Unlike a real server's, later pages are not of the first one's moment. No simulated list has a second. */
  #list(kind, matches, query) {
    const all = this.all(kind).filter((one) => matches(one) && idOf(one.metadata) > (query.get('continue') ?? ''));
    const items = all
      .sort((a, b) => (idOf(a.metadata) < idOf(b.metadata) ? -1 : 1))
      .slice(0, Number(query.get('limit') ?? Infinity));
    const next = items.length < all.length ? idOf(items.at(-1).metadata) : undefined;
    return { items, metadata: { resourceVersion: String(this.#version), continue: next } };
  }

  #watch(kind, matches, since, send) {
    const listener = ({ kind: changed, before, after, version }) => {
      if (changed !== kind || version <= since) return;
      if (matches(after)) send({ type: matches(before) ? 'MODIFIED' : 'ADDED', object: after });
      else if (matches(before)) {
        send({
          type: 'DELETED',
          object: { ...before, metadata: { ...before.metadata, resourceVersion: String(version) } },
        });
      }
    };
    if (since < this.#compacted)
      send({ type: 'ERROR', object: new Refusal(410, 'Expired', 'too old resource version').body });
    else {
      // The history has one change for each version.
      for (const change of this.#history.slice(Math.max(0, this.#history.length - (this.#version - since))))
        listener(change);
      this.listeners.add(listener);
    }
    return () => this.listeners.delete(listener);
  }

  #timestamp() {
    return new Date(this.now()).toISOString().replace(/\.\d+/, '');
  }

  #store(before, given, by) {
    const after = { ...given, metadata: { ...given.metadata }, spec: given.spec && { ...given.spec } };
    const { kind, metadata, spec } = after;
    if (kind === 'Deployment') spec.replicas ??= 1;
    if (kind === 'Job' && before && !sameJson(before.spec.template, spec.template)) {
      throw new Refusal(422, 'Invalid', `Job.batch "${metadata.name}" is invalid: spec.template: field is immutable`);
    }
    const counted = (one) => [one?.spec, kind === 'Deployment' && one?.metadata.annotations];
    if (spec)
      metadata.generation = (before?.metadata.generation ?? 0) + Number(!sameJson(counted(before), counted(after)));
    metadata.uid = before?.metadata.uid ?? `${this.name}-${this.#version}`;
    metadata.creationTimestamp = before?.metadata.creationTimestamp ?? this.#timestamp();
    metadata.resourceVersion = before?.metadata.resourceVersion;
    if (sameJson(before, after)) return before;
    metadata.resourceVersion = String(this.#version + 1);
    if (kind === 'CustomResourceDefinition' && !before) {
      const apiVersion = `${spec.group}/${spec.versions[0].name}`;
      this.#types.push({ ...spec.names, apiVersion, namespaced: spec.scope === 'Namespaced' });
    }
    this.#commit(before, metadata.deletionTimestamp && !metadata.finalizers?.length ? undefined : after, by);
    return after;
  }

  #commit(before, after, by) {
    const { kind, metadata } = after ?? before;
    if (!this.#objects.has(kind)) this.#objects.set(kind, new Map());
    if (after) this.#objects.get(kind).set(idOf(metadata), after);
    else this.#objects.get(kind).delete(idOf(metadata));
    const change = { kind, before, after, by, version: ++this.#version };
    this.#history.push(change);
    for (const listener of [...this.listeners]) listener(change);
  }
}

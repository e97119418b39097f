import { digest } from '../../src/api/object.ts';

const HOST = 'kubernetes.io/hostname';
const GPU = 'example.com/gpu';
const ZONES = ['a', 'b', 'c'];
const APPS = ['web', 'db', 'cache'];
const TAINTS = [
  { key: 'dedicated', value: 'batch', effect: 'NoSchedule' },
  { key: 'dedicated', value: 'gpu', effect: 'NoSchedule' },
  { key: 'spot', effect: 'NoExecute' },
  { key: 'slow', value: 'disk', effect: 'PreferNoSchedule' },
];

/** A case's seed picks the rule that it is sure to have. It has each of the others now and then. */
export const RULES = [
  ...['init containers', 'sidecars', 'overhead', 'pod-level resources', 'extended resources', 'limits alone'],
  ...['nodeSelector', 'node affinity', 'taints', 'tolerations', 'cordons', 'host ports', 'host network'],
  ...['its own anti-affinity', "others' anti-affinity", 'ResourceQuota', 'LimitRange'],
];

function dice(seed) {
  let rolls = 0;
  const below = (count) => Number.parseInt(digest(`${seed} ${rolls++}`, 8), 16) % count;
  const pick = (...choices) => choices[below(choices.length)];
  const times = (least, most, make) => Array.from({ length: least + below(most - least + 1) }, (_, at) => make(at));
  return { below, pick, times, maybe: (percent, value) => (below(100) < percent ? value : undefined) };
}

/**
 * A small cluster and a pod to fill it with, all from the seed. `without` leaves one rule out and keeps the rest, so
 * that a test can see whether the rule decided anything.
 */
export function caseOf(seed, without = undefined) {
  const name = `case-${seed}`;
  const wants = (rule) => RULES[seed % RULES.length] === rule || dice(`${seed} has ${rule}`).below(100) < 9;
  // Defaults for containers would outgrow the pod's own figures, which makes a pod invalid.
  const clashes = (rule) => rule === 'pod-level resources' && wants('LimitRange');
  const has = (rule) => wants(rule) && rule !== without && !clashes(rule);
  /** Each rule has dice of its own, so that leaving one out changes no other. */
  const given = (rule, make) => (has(rule) ? make(dice(`${seed} ${rule}`)) : undefined);
  const nodes = nodesOf(name, dice(`${seed} nodes`), given, wants);
  const runtimeClass = given('overhead', ({ pick, maybe }) => ({
    apiVersion: 'node.k8s.io/v1',
    kind: 'RuntimeClass',
    metadata: { name },
    handler: 'sandboxed',
    overhead: { podFixed: { cpu: pick('250m', '700m'), memory: pick('120Mi', '1Gi') } },
    scheduling: maybe(30, { nodeSelector: { disk: 'ssd' }, tolerations: [{ key: 'dedicated', operator: 'Exists' }] }),
  }));
  const generated = {
    name,
    nodes,
    pods: podsOn(nodes, name, dice(`${seed} pods`), given, wants),
    runtimeClasses: runtimeClass ? [runtimeClass] : [],
    limitRanges: given('LimitRange', (roll) => [limitRange(name, roll)]) ?? [],
    quotas: given('ResourceQuota', (roll) => roll.times(1, 2, (at) => quota(name, at, roll))) ?? [],
    template: templateOf(name, nodes, dice(`${seed} template`), given, wants),
  };
  return JSON.parse(JSON.stringify(generated));
}

function nodesOf(name, { times, pick, maybe }, given, wants) {
  const nodes = times(2, 5, (at) => ({
    apiVersion: 'v1',
    kind: 'Node',
    metadata: {
      name: `${name}-${at}`,
      labels: {
        case: name,
        [HOST]: `${name}-${at}`,
        zone: pick(...ZONES),
        disk: maybe(70, pick('ssd', 'ssd', 'hdd')),
        generation: pick('3', '5', '12'),
      },
    },
    spec: {},
    status: {
      allocatable: {
        cpu: pick('1930m', '2', '3920m', '4', '6'),
        memory: pick('3Gi', '7.5Gi', '8039284Ki', '12G'),
        'ephemeral-storage': pick('10Gi', '40Gi'),
        pods: pick('5', '8', '10'),
        [GPU]: maybe(60, pick('1', '2', '4')),
      },
      conditions: [{ type: 'Ready', status: 'True' }],
    },
  }));
  const taint = ({ times, pick }) => {
    for (const node of nodes) node.spec.taints = [...new Set(times(0, 2, () => pick(...TAINTS.slice(pick(0, 1)))))];
    // One key and effect may be there only once.
    for (const { spec } of nodes) if (spec.taints.every(({ key }) => key === 'dedicated')) spec.taints.splice(1);
  };
  if (wants('tolerations')) taint(dice(`${name} taints`));
  else given('taints', taint);
  given('cordons', ({ pick }) => Object.assign(pick(...nodes).spec, { unschedulable: true }));
  return nodes;
}

function antiAffinity(name, { pick }) {
  const app = pick(...APPS, 'web');
  const labelSelector = pick(
    { matchLabels: { app } },
    { matchLabels: { app } },
    { matchExpressions: [{ key: 'app', operator: 'In', values: [app, 'db'] }] },
    { matchExpressions: [{ key: 'app', operator: 'NotIn', values: [app] }] },
    { matchExpressions: [{ key: 'tier', operator: 'Exists' }] },
  );
  const scope = pick({}, {}, {}, { namespaces: [`${name}-other`] }, { namespaceSelector: {} });
  const keys = pick({}, {}, {}, { matchLabelKeys: ['track'] }, { mismatchLabelKeys: ['track'] });
  const term = { topologyKey: HOST, labelSelector, ...scope, ...keys };
  return { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
}

const hostPort = ({ pick, maybe }) => ({
  containerPort: 80,
  hostPort: pick(8080, 8080, 9090),
  protocol: maybe(20, 'UDP'),
  hostIP: maybe(40, pick('127.0.0.1', '127.0.0.2', '0.0.0.0')),
});

/** The pods that are there first. Some have finished, and so take nothing. */
function podsOn(nodes, name, roll, given, wants) {
  const { times, pick, maybe } = roll;
  const pods = nodes.flatMap(({ metadata: node, status }) =>
    times(0, 3, (at) => {
      const gpus = status.allocatable[GPU] && maybe(20, { [GPU]: '1' });
      const requests = { cpu: pick('100m', '250m', '600m'), memory: pick('128Mi', '500M', '1Gi') };
      const ports = maybe(wants('host ports') || wants('host network') ? 40 : 0, [hostPort(roll)]);
      return {
        apiVersion: 'v1',
        kind: 'Pod',
        metadata: {
          name: `${node.name}-${at}`,
          namespace: pick(name, name, `${name}-other`),
          labels: { app: pick(...APPS), tier: maybe(30, 'back'), track: pick('stable', 'canary') },
        },
        spec: {
          nodeName: node.name,
          initContainers: maybe(15, [container('setup', { requests: { cpu: '900m' } })]),
          containers: [{ ...container('app', { requests, limits: gpus }), ports }],
        },
        status: { phase: maybe(10, pick('Succeeded', 'Failed')) ?? 'Running' },
      };
    }),
  );
  given("others' anti-affinity", (own) => {
    for (const { spec } of pods) spec.affinity = own.maybe(50, antiAffinity(name, own));
  });
  return pods;
}

const container = (name, resources) => ({ name, image: 'registry.example/app:1', resources });

function templateOf(name, nodes, { times, pick, maybe }, given, wants) {
  const bare = wants('LimitRange') ? 45 : 5;
  const containers = times(1, 2, (at) => {
    const requests = {
      cpu: maybe(100 - bare, pick('150m', '0.3', '500m', '1')),
      memory: maybe(100 - bare, pick('256Mi', '700M', '1.5Gi')),
      'ephemeral-storage': maybe(8, '3Gi'),
    };
    const limits = maybe(wants('ResourceQuota') ? 70 : 20, { cpu: pick('1', '1500m'), memory: '2Gi' });
    return container(`app-${at}`, { requests, limits });
  });
  const [first] = containers;
  given('limits alone', ({ pick }) => containers.push(container('agent', { limits: { cpu: pick('400m', '1') } })));
  given('extended resources', ({ pick }) => {
    first.resources.limits = { ...first.resources.limits, [GPU]: pick('1', '1', '2') };
  });
  given('host ports', (roll) => Object.assign(first, { ports: [hostPort(roll)] }));
  const hostNetwork = given('host network', ({ pick }) =>
    Object.assign(first, { ports: [{ containerPort: pick(8080, 9090) }] }),
  );
  const setup = given('init containers', ({ pick }) =>
    container('setup', { requests: { cpu: pick('1200m', '2'), memory: pick('100Mi', '3Gi') } }),
  );
  const sidecar = given('sidecars', ({ pick }) => ({
    ...container('proxy', { requests: { cpu: pick('300m', '800m'), memory: '600Mi' } }),
    restartPolicy: 'Always',
  }));
  const initContainers = pick([setup, sidecar], [sidecar, setup]).filter(Boolean);
  const resources = given('pod-level resources', ({ pick }) => {
    const stated = pick({ requests: { cpu: '1900m' } }, { requests: { memory: '3Gi' } }, { limits: { cpu: '1900m' } });
    // The containers may not ask for more than the pod does.
    for (const one of [...containers, ...initContainers]) {
      const gpus = one.resources.limits?.[GPU];
      one.resources = { requests: pick({}, {}, { cpu: '100m', memory: '64Mi' }), limits: gpus && { [GPU]: gpus } };
    }
    return stated;
  });
  return {
    metadata: { labels: { app: 'web', track: 'stable', tier: maybe(30, 'back') } },
    spec: {
      containers,
      initContainers,
      resources,
      hostNetwork: hostNetwork && true,
      activeDeadlineSeconds: maybe(10, 3600),
      runtimeClassName: given('overhead', () => name),
      // Many cases share a server, and this keeps each on its own nodes.
      nodeSelector: { case: name, ...given('nodeSelector', (roll) => nodeSelector(nodes, roll)) },
      tolerations: given('tolerations', (roll) => roll.times(1, 3, () => toleration(roll))),
      affinity: {
        nodeAffinity: given('node affinity', (roll) => nodeAffinity(nodes, roll)),
        ...given('its own anti-affinity', (roll) => antiAffinity(name, roll)),
      },
    },
  };
}

function nodeSelector(nodes, { pick }) {
  const { labels } = pick(...nodes).metadata;
  return pick({ zone: labels.zone }, { disk: 'ssd' }, { zone: labels.zone, disk: 'ssd' }, { [HOST]: labels[HOST] });
}

function toleration({ pick }) {
  return pick(
    { operator: 'Exists' },
    { operator: 'Exists', effect: 'NoExecute' },
    { key: 'dedicated', operator: 'Exists' },
    { key: 'dedicated', value: 'batch' },
    { key: 'dedicated', operator: 'Equal', value: 'gpu', effect: 'NoSchedule' },
    { key: 'dedicated', value: 'gpu', effect: 'NoExecute' },
    { key: 'spot' },
    { key: 'node.kubernetes.io/unschedulable', operator: 'Exists', effect: 'NoSchedule' },
  );
}

function nodeAffinity(nodes, { times, pick, maybe }) {
  const expression = () =>
    pick(
      { key: 'zone', operator: pick('In', 'NotIn'), values: [pick(...ZONES), pick(...ZONES)] },
      { key: 'disk', operator: pick('In', 'NotIn'), values: ['ssd'] },
      { key: 'disk', operator: pick('Exists', 'DoesNotExist') },
      { key: 'generation', operator: pick('Gt', 'Lt'), values: [pick('3', '5', '10')] },
    );
  const byName = () => [
    { key: 'metadata.name', operator: pick('In', 'NotIn'), values: [pick(...nodes).metadata.name] },
  ];
  const nodeSelectorTerms = times(1, 2, () => ({
    matchExpressions: maybe(90, times(1, 2, expression)),
    matchFields: maybe(20, byName()),
  }));
  return { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } };
}

/** Written as the API server stores it, with its defaults filled in. */
function limitRange(name, { pick, maybe }) {
  const limits = { cpu: pick('800m', '1500m', '2'), memory: pick('1Gi', '2Gi', '3Gi') };
  const perContainer = {
    type: 'Container',
    default: limits,
    defaultRequest: pick(limits, { cpu: '600m', memory: '1Gi' }),
    min: maybe(20, { cpu: '200m' }),
    max: maybe(20, { memory: limits.memory }),
    maxLimitRequestRatio: maybe(15, { cpu: '4' }),
  };
  const perPod = maybe(25, { type: 'Pod', ...pick({ max: { cpu: '3' } }, { min: { memory: '1Gi' } }) });
  const spec = { limits: [perContainer, perPod].filter(Boolean) };
  return { apiVersion: 'v1', kind: 'LimitRange', metadata: { name: 'limits', namespace: name }, spec };
}

/** No controller runs, so the case itself says how much is used. */
function quota(name, at, { pick, maybe }) {
  const counts = () => [pick('pods', 'count/pods'), pick('4', '7'), pick('0', '2')];
  const amounts = () =>
    pick(
      counts(),
      [pick('cpu', 'requests.cpu'), pick('3', '5500m'), pick('0', '700m')],
      [pick('memory', 'requests.memory'), pick('6Gi', '9G'), pick('0', '1Gi')],
      ['limits.cpu', pick('6', '9'), pick('0', '1')],
      ['limits.memory', '12Gi', pick('0', '3Gi')],
    );
  const byClass = (operator) => ({ scopeSelector: { matchExpressions: [{ scopeName: 'PriorityClass', operator }] } });
  const scopes = ['Terminating', 'NotTerminating', 'NotBestEffort', 'BestEffort'].map((scope) => ({ scopes: [scope] }));
  const scope = maybe(35, pick(...scopes, byClass('Exists'), byClass('DoesNotExist')));
  const entries =
    scope?.scopes?.[0] === 'BestEffort'
      ? [['pods', '2', '0']]
      : [amounts(), maybe(40, amounts()), scope ? undefined : maybe(30, [`requests.${GPU}`, '3', '1'])].filter(Boolean);
  const column = (index) => Object.fromEntries(entries.map((entry) => [entry[0], entry[index]]));
  return {
    apiVersion: 'v1',
    kind: 'ResourceQuota',
    metadata: { name: `quota-${at}`, namespace: name },
    spec: { hard: column(1), ...scope },
    status: { hard: column(1), used: column(2) },
  };
}

/** Changes when the generator does, so that an old answer is never held against a new case. */
export const fingerprintOf = (generated) => digest(JSON.stringify(generated), 8);

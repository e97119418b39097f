import { describe, expect, test } from 'vitest';
import { formatProblem } from '../../src/api/problem.ts';
import { NO_STATE } from '../../src/api/state.ts';
import { DecisionCache, decide } from '../../src/decide/decide.ts';
import { refusalOf } from '../../src/decide/refusal.ts';
import { explain } from '../../src/plan/explain.ts';
import { plan } from '../../src/plan/planner.ts';
import { atOnce } from '../../src/plan/work-meter.ts';
import { TENANT_LIMITS } from '../../src/source/check/tenant-size.ts';
import { clusterPolicy, objectsIn, on } from '../e2e/objects.ts';
import { cron, federated } from '../plan/scalers.ts';
import { cluster, DYNAMIC, deployment, from, karmada, spread } from '../plan/support.ts';
import { repositoryOf, rig } from './rig.ts';

const [shop, blog] = [objectsIn('shop'), objectsIn('blog')];
const FLEET = [cluster('ash', { labels: { geo: 'us' } }), cluster('birch', { labels: { geo: 'eu' } })];
const tenant = (name, more) => ({ name, path: name, namespaces: [name], ...more });
const TENANTS = [tenant('shop'), tenant('blog')];
const inGeo = (geo) => ({ clusters: { labelSelector: { matchLabels: { geo } } } });
const annotated = (object, annotations) => ({ ...object, metadata: { ...object.metadata, annotations } });
const namespace = (annotations) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop', annotations } });
const DELETE = { 'berth.dev/on-removal': 'delete' };
const errorsIn = ({ problems }) =>
  problems
    .filter(({ severity }) => severity === 'error')
    .map((one) => `${one.source ?? 'root'}: ${formatProblem(one)}`);

function fleet({ sources = TENANTS, ...options } = {}) {
  const made = rig(options);
  /** `states` are of the tenants that are not current. */
  async function push(objects, { states = {}, clusters = FLEET, approvals, ...settings } = {}) {
    const repository = repositoryOf([...clusters, ...objects.flat()], { sources, ...settings });
    const standings = repository.config.sources.flatMap(({ name, namespaces }) =>
      namespaces ? { name, state: states[name] ?? 'current', approvals: approvals?.[name] } : [],
    );
    made.reconciler.follow({
      repository: { ...repository, standings },
      revision: `r${++made.commits.count}`,
      approvals: [],
    });
    await made.clock.advance(3000);
    expect(made.failures).toEqual([]);
    return made.reconciler.last.decision;
  }
  const restart = async () => {
    made.reconciler.stop();
    const { running, clock, commits } = made;
    return fleet({ ...options, sources, stored: await made.memory.read(), running, clock, commits });
  };
  const worksOf = (name) => [...made.running].filter(([id]) => id.includes(`/${name}/`)).map(([, work]) => work);
  return { ...made, push, restart, worksOf, holders: (name) => Object.keys(made.where(name)).sort() };
}

const planOf = (objects, sources = TENANTS, clusters = FLEET) =>
  plan({
    repository: repositoryOf([...clusters, ...objects.flat()], { sources }),
    live: { clusters: [], bindings: [] },
    now: 0,
  });
const placed = ({ bindings }, name) =>
  bindings.find(({ resource }) => resource.name === name)?.clusters.map((one) => one.name);

describe('namespaces', () => {
  const sources = [tenant('shop', inGeo('us')), tenant('copy', { namespaces: ['sh*'], ...inGeo('eu') })];
  const objects = (image) => [
    from('shop', shop.deployment('web', 1, { image })),
    from('copy', shop.deployment('web', 1, { image: 'copy' }), objectsIn('shed').configMap(image)),
  ];

  test('two tenants may have one name on different clusters. A change of labels holds what they then share', async () => {
    const [ash, birch] = FLEET;
    const { push, worksOf, holders } = fleet({ sources });
    expect(errorsIn(await push(objects('one')))).toEqual([]);
    const both = [sources[0], { ...sources[1], clusters: { labelSelector: { matchLabels: { copy: 'yes' } } } }];
    const clusters = [ash, birch].map((one) => ({
      ...one,
      metadata: { ...one.metadata, labels: { ...one.metadata.labels, copy: 'yes' } },
    }));
    expect(errorsIn(await push(objects('two'), { sources: both, clusters }))).toEqual([
      'root: berth.yaml Source copy: namespaces has sh*, and the tenant shop has shop on ash. Two tenants cannot share a namespace.',
    ]);
    expect(worksOf('web').map(({ manifest }) => manifest.spec.template.spec.containers[0].image)).toEqual([
      'one',
      'copy',
    ]);
    expect(holders('two')).toEqual(['ash', 'birch']);
  });

  test("the root's commit that brings that about is refused, also before any tenant is read", () => {
    const observed = { stored: { clusters: [], bindings: [], state: NO_STATE, pauses: [] } };
    const at = (more) => ({ repository: repositoryOf(FLEET, { sources: [sources[0], { ...sources[1], ...more }] }) });
    const next = at({ clusters: { clusterNames: ['ash'] } });
    next.repository.tenantsAt = new Map([['copy', { file: 'berth.yaml', line: 7 }]]);
    const [problem, ...others] = atOnce(refusalOf(next, at({}), observed, 0, new DecisionCache()));
    expect([problem.line, problem.source, others]).toEqual([7, undefined, []]);
  });

  test('what was read before a namespace was taken away is not written', async () => {
    const { push, holders } = fleet({ sources: [tenant('shop', { namespaces: ['other'] })] });
    await push([from('shop', shop.configMap('stale'))]);
    expect(holders('stale')).toEqual([]);
  });
});

describe('reach', () => {
  const using = shop.deployment('web', 1, { container: { envFrom: [{ secretRef: { name: 'roots' } }] } });

  test("a tenant's policies and dependencies leave the root's objects in its namespace alone", () => {
    const roots = shop.secret('roots', { a: 'b' });
    const edit = karmada('OverridePolicy', 'all', {
      overriders: { labelsOverrider: [{ operator: 'add', value: { by: 'shop' } }] },
    });
    const own = from('shop', using, edit, shop.policy('all', [using, roots], {}, { propagateDeps: true }));
    const planned = planOf([roots, clusterPolicy('ash', roots, on('ash')), own]);
    const binding = planned.bindings.find(({ resource }) => resource.name === 'roots');
    expect([placed(planned, 'roots'), planned.render(binding, 'ash').manifest]).toEqual([['ash'], roots]);
  });

  test.each(['direct', 'karmada'])(
    "in %s the root's object wins a collision, and goes on being updated",
    async (mode) => {
      const { push, worksOf } = fleet({ mode });
      const roots = (a) => [shop.configMap('same', { a }), clusterPolicy('all', shop.configMap('same'))];
      await push(roots('first'));
      const decision = await push([roots('second'), from('shop', shop.configMap('same', { a: 'tenant' }))]);
      expect(errorsIn(decision)).toEqual([
        expect.stringMatching(/^shop: shop\/same.yaml:1 ConfigMap shop\/same: is left out, since the root has it too/),
      ]);
      expect(new Set(worksOf('same').map(({ manifest }) => manifest.data.a))).toEqual(new Set(['second']));
    },
  );

  test('it exports, and routes to, only its own Services', () => {
    const roots = [shop.service('roots'), clusterPolicy('all', shop.service('roots'), on('ash'))];
    const planned = planOf([roots, from('shop', shop.multiService('roots'), shop.multiIngress('door', 'roots'))]);
    expect(errorsIn(planned)).toEqual([expect.stringMatching(/^shop: shop\/roots.yaml:1 .*may export only its own/)]);
    expect([planned.services, placed(planned, 'roots'), placed(planned, 'door')]).toEqual([[], ['ash'], []]);
  });

  test('it scales only its own workloads', () => {
    const roots = [shop.deployment('web', 2), clusterPolicy('all', shop.deployment('web'), on('ash'))];
    const planned = planOf([roots, from('shop', federated(5, 9), cron({ '@daily': 7 }))]);
    expect(errorsIn(planned)).toEqual(Array(2).fill(expect.stringMatching(/^shop: .*may scale only its own/)));
    expect(planned.bindings.map(({ clusters }) => clusters)).toEqual([[{ name: 'ash', replicas: 2 }]]);
    const own = planOf([from('shop', shop.deployment('web', 2), federated(4, 8))]);
    expect([errorsIn(own), own.bindings[1].shares.ash]).toEqual([[], { minReplicas: 2, maxReplicas: 4 }]);
  });

  test('no depends-on crosses the border, and no hint names what is beyond it', () => {
    const waiting = (maker, name, on) => annotated(maker.configMap(name), { 'berth.dev/depends-on': on });
    const { problems } = planOf([
      from('blog', blog.configMap('hidden'), blog.object('example.com/v9', 'Gadget', 'g')),
      from(
        'shop',
        waiting(shop, 'a', 'blog/ConfigMap/hidden'),
        waiting(shop, 'b', 'blog/ConfigMap/hiden'),
        waiting(shop, 'c', 'ConfigMap/hidden'),
      ),
      from(
        'shop',
        shop.policy('p', [
          { apiVersion: 'example.com/v1', kind: 'Gadget' },
          { apiVersion: 'v1', kind: 'Gadgett' },
        ]),
      ),
      waiting(blog, 'roots', 'ConfigMap/hidden'),
      clusterPolicy('all', blog.configMap('roots')),
    ]);
    expect(errorsIn({ problems }).map((text) => text.split(':')[0])).toEqual(['root', 'shop', 'shop', 'shop']);
    expect(problems.map(({ message }) => message).join()).not.toMatch(/Did you mean|There is|v9/i);
  });

  test("a tenant's unknown references do not use up another's", () => {
    const waiting = (maker, name) => annotated(maker.configMap(name), { 'berth.dev/depends-on': 'Job/none' });
    const many = Array.from({ length: 250 }, (_, at) => waiting(blog, `a${at}`));
    expect(errorsIn(planOf([from('blog', many), from('shop', waiting(shop, 'z'))]))).toContainEqual(
      expect.stringMatching(/^shop/),
    );
  });

  test("its priority orders only its own workloads, and its affinity groups are not the root's", () => {
    const room = [cluster('ash', { cpu: 4 })];
    const urgent = {
      ...shop.policy('urgent', using, DYNAMIC, { schedulePriority: { priorityClassName: 'system-node-critical' } }),
    };
    urgent.spec.resourceSelectors[0].name = 'z';
    const own = from('shop', deployment('a', 2), deployment('z', 2), urgent);
    const planned = planOf(
      [clusterPolicy('all', using, DYNAMIC), from('blog', deployment('b', 2, { namespace: 'blog' })), own],
      TENANTS,
      room,
    );
    expect(['b', 'z', 'a'].map((name) => placed(planned, name))).toEqual([['ash'], ['ash'], []]);

    const apart = clusterPolicy('apart', using, {
      ...spread(['cluster', 1, 1]),
      workloadAffinity: { antiAffinity: { groupByLabelKey: 'g' } },
    });
    const member = (name) => deployment(name, 1, { labels: { g: 'x' } });
    expect(placed(planOf([apart, member('roots'), from('shop', member('a'))], TENANTS, room), 'roots')).toEqual([
      'ash',
    ]);
  });

  test('the errors of its rollout policies are its own', () => {
    const nowhere = { stages: [{ name: 'canary', clusters: { clusterNames: ['none'] } }] };
    const secrets = { stages: [{ name: 'all' }], resourceSelectors: [{ apiVersion: 'v1', kind: 'Secret' }] };
    const planned = planOf([
      karmada('ClusterRolloutPolicy', 'careful', secrets),
      from(
        'shop',
        karmada('RolloutPolicy', 'careful', {
          ...nowhere,
          resourceSelectors: [{ apiVersion: 'v1', kind: 'ConfigMap' }],
        }),
      ),
      from('shop', shop.configMap('a'), shop.secret('b', {})),
    ]);
    expect(errorsIn(planned)).toEqual([expect.stringMatching(/^shop: /), expect.stringMatching(/^shop: /)]);
  });
});

describe('hosts', () => {
  const ingress = (maker, host, name = 'door') =>
    maker.object('networking.k8s.io/v1', 'Ingress', name, { spec: { rules: [{ host }] } });
  const route = (maker, ...hostnames) =>
    maker.object('gateway.networking.k8s.io/v1', 'HTTPRoute', 'door', {
      spec: { parentRefs: [{ name: 'gateway' }], hostnames },
    });
  const withSpec = (spec) => blog.object('networking.k8s.io/v1', 'Ingress', 'door', { spec });
  const HOST = 'shop.example.com';
  const refusals = (decision) => errorsIn(decision).map((text) => /^\w+/.exec(text)[0]);
  const moving = {
    ...karmada(
      'OverridePolicy',
      'move',
      { overriders: { plaintext: [{ path: '/spec/rules/0/host', operator: 'replace', value: HOST }] } },
      { namespace: 'blog' },
    ),
  };

  describe.each(['direct', 'karmada'])('in %s', (mode) => {
    test.each([
      ['the same host', [ingress(blog, HOST)]],
      ['capitals and a last dot', [ingress(blog, 'Shop.Example.COM.')]],
      ['a wildcard', [ingress(blog, '*.example.com')]],
      ["a route's wildcard", [route(blog, '*.com')]],
      ['a rule with no host', [ingress(blog, undefined)]],
      ['a route with no host', [route(blog)]],
      ['a default backend', [withSpec({ defaultBackend: { service: { name: 'web' } } })]],
      ['a certificate', [withSpec({ rules: [{ host: 'blog.example.com' }], tls: [{ hosts: [HOST] }] })]],
      ['a MultiClusterIngress', [blog.service('web'), blog.multiIngress('door', 'web')]],
      ['an override', [ingress(blog, 'blog.example.com'), moving]],
      [
        'a placeholder',
        [annotated(ingress(blog, `\${cluster.labels.none:-shop}.example.com`), { 'berth.dev/substitute': 'true' })],
      ],
    ])('the first keeps its host against %s', async (_, objects) => {
      const { push, worksOf } = fleet({ mode });
      const first = from('shop', ingress(shop, HOST, 'first'));
      await push([first]);
      const decision = await push([first, from('blog', objects)]);
      expect([new Set(refusals(decision)), worksOf('door')]).toEqual([new Set(['blog']), []]);
      expect(errorsIn(decision).join()).not.toMatch(/tenant shop|shop\/first/);
    });

    test('across a restart, while it is unread or renamed, and until it lets go', async () => {
      const before = fleet({ mode });
      const [first, older] = [
        from('shop', ingress(shop, HOST, 'first')),
        from('blog', ingress(blog, 'blog.example.com')),
      ];
      await before.push([first, older]);
      const { push, worksOf } = await before.restart();
      const late = from('blog', ingress(blog, HOST));
      expect(refusals(await push([late], { states: { shop: 'unread' } }))).toEqual(['blog']);
      const sources = [tenant('store', { path: 'shop', namespaces: ['shop'] }), tenant('blog')];
      expect(refusals(await push([from('store', ingress(shop, HOST, 'first')), late], { sources }))).toEqual(['blog']);
      expect(refusals(await push([from('shop', ingress(shop, 'blog.example.com', 'first')), late]))).toEqual([
        'blog',
        'shop',
      ]);
      await push([from('shop', ingress(shop, 'new.example.com', 'first')), late]);
      await push([from('shop', ingress(shop, 'new.example.com', 'first')), late]);
      expect(worksOf('door')[0].manifest.spec.rules).toEqual([{ host: HOST }]);
    });
  });

  test("the root's host is never a tenant's, and explain says so", () => {
    const roots = ingress(objectsIn('infra'), '*.example.com', 'roots');
    const planned = planOf([roots, clusterPolicy('all', roots), from('shop', ingress(shop, HOST))]);
    expect(refusals(planned)).toEqual(['shop']);
    const { key } = planned.bindings.find(({ tenant }) => tenant);
    expect(JSON.stringify(explain(planned, key, 'shop'))).toContain(`It asks for the host ${HOST}`);
  });

  test('what does not meet is let be, and a rule with no host gives way to a name', async () => {
    const deep = from('shop', ingress(shop, 'a.shop.example.com'), ingress(shop, 'a.shop.example.com', 'again'));
    expect(refusals(planOf([deep, from('blog', ingress(blog, '*.example.com'))]))).toEqual([]);
    const bare = from('blog', ingress(blog, undefined));
    expect(refusals(planOf([deep, bare], [tenant('shop', inGeo('us')), tenant('blog', inGeo('eu'))]))).toEqual([]);
    const { push } = fleet();
    expect(refusals(await push([bare]))).toEqual([]);
    expect(refusals(await push([bare, deep]))).toEqual(['blog']);
  });
});

describe("the root's removals", () => {
  const web = shop.deployment('web', 1);
  const rights = shop.object('rbac.authorization.k8s.io/v1', 'RoleBinding', 'rights');

  test("a tenant's policy gives the root's Namespace none of its settings", () => {
    const greedy = shop.policy('all', web, {}, { conflictResolution: 'Overwrite', preserveResourcesOnDeletion: true });
    const { record } = planOf([namespace(), from('shop', web, greedy)]).bindings.find(
      ({ resource }) => resource.kind === 'Namespace',
    );
    expect([
      record.spec.clusters.length,
      record.spec.conflictResolution,
      record.spec.preserveResourcesOnDeletion,
    ]).toEqual([2, undefined, undefined]);
  });

  test('what a tenant leaves behind does not keep a Namespace that is no longer its own', async () => {
    const { push, writes } = fleet({ sources: [tenant('shop', inGeo('us'))] });
    const other = [blog.configMap('other'), clusterPolicy('all', blog.configMap('other'))];
    await push([
      other,
      namespace(DELETE),
      from('shop', shop.configMap('anchor', {}, { annotations: { 'berth.dev/on-removal': 'release' } })),
    ]);
    await push([other], { sources: [] });
    expect(writes).toContain('remove shop on ash');
  });

  test.each(['behind', 'unread'])('a tenant that is %s keeps no rights that the root takes back', async (state) => {
    const { push, holders } = fleet();
    const [plain, marked] = [shop.configMap('plain'), annotated(shop.configMap('marked'), DELETE)];
    const own = from('shop', web, { ...rights, metadata: { ...rights.metadata, name: 'own' } });
    await push([rights, plain, marked, clusterPolicy('all', [rights, plain]), own]);
    await push([state === 'behind' ? own : []], { states: { shop: state } });
    expect(['rights', 'marked', 'plain', 'own'].map((name) => holders(name).length)).toEqual([0, 0, 2, 2]);
  });

  test("a tenant's held removal, or unhealthy workload, delays none of the root's", async () => {
    const { push, holders } = fleet({
      healthOf: (_, { metadata }) => (metadata.namespace === 'blog' ? 'Progressing' : 'Healthy'),
    });
    const user = from(
      'blog',
      blog.deployment('user', 1, { container: { envFrom: [{ configMapRef: { name: 'used' } }] } }),
    );
    await push([
      rights,
      blog.configMap('used'),
      clusterPolicy('all', [rights, blog.configMap('used')]),
      from('shop', web),
      user,
    ]);
    const { holds } = await push([user]);
    expect([holds.map(({ source }) => source), holders('web').length, holders('rights'), holders('used')]).toEqual([
      ['shop'],
      2,
      [],
      [],
    ]);
  });
});

describe('serviceAccount', () => {
  const sources = [tenant('shop', { serviceAccount: 'deployer' })];
  const desired = { repository: repositoryOf([...FLEET, ...from('shop', shop.configMap('a'))], { sources }) };
  const stored = { clusters: [], bindings: [], state: NO_STATE, pauses: [] };

  test.each([
    ['git', { staysEncrypted: true }],
    ['karmada', { karmada: { schedulerName: 'berth' } }],
  ])('is refused by name under %s, and nothing is written without it', (mode, limits) => {
    const decision = decide(desired, { stored, ...limits }, 0);
    expect(errorsIn(decision)).toEqual([
      expect.stringContaining(`root: berth.yaml Source shop: serviceAccount cannot be used with --deliver ${mode}`),
    ]);
    const verbs = (decision.templates ?? decision.changes).bindings.flatMap(({ works }) =>
      works.map(({ verb }) => verb),
    );
    expect(new Set(verbs)).toEqual(new Set(['keep']));
  });
});

describe('under Karmada', () => {
  const sources = [tenant('shop', inGeo('eu')), tenant('blog'), { name: 'infra', path: 'infra' }];
  const web = from('shop', shop.deployment('web', 1));
  const post = from('blog', blog.deployment('post', 1));
  const boundTo = ({ memory }, name) =>
    memory.bindings
      .values()
      .find(({ spec }) => spec.resource.name === name)
      ?.spec.clusters.map((one) => one.name);

  test('an unread tenant keeps its templates, its selectors in the generated policy, and its clusters', async () => {
    const before = fleet({ mode: 'karmada', sources });
    const infra = from('infra', shop.configMap('infra'));
    await before.push([web, post, infra]);
    const after = await before.restart();
    const decision = await after.push([post, infra], { states: { shop: 'unread' } });
    const generated = after.worksOf('berth-sources').find(({ manifest }) => manifest.metadata.namespace === 'shop');
    expect(generated.manifest.spec.resourceSelectors.map(({ name }) => name).sort()).toEqual(['infra', 'web']);
    expect([after.writes, decision.holds, boundTo(after, 'web')]).toEqual([[], [], ['birch']]);
  });

  test('what depends on an unread source is not sent ahead of it', async () => {
    const waiting = [tenant('shop', { dependsOn: ['infra'] }), { name: 'infra', repo: '/infra.git' }];
    const repository = {
      ...repositoryOf([...FLEET, ...web], { sources: waiting }),
      standings: [{ name: 'infra', state: 'unread' }],
    };
    const stored = { clusters: [], bindings: [], state: NO_STATE, pauses: [] };
    const { templates } = decide(
      { repository },
      { stored, karmada: { schedulerName: 'berth', templates: new Map() } },
      0,
    );
    expect(templates.bindings.find(({ resource }) => resource.name === 'web').works).toMatchObject([{ verb: 'keep' }]);
  });

  test('each tenant has its own hold, approves only that, and stays on its clusters meanwhile', async () => {
    const made = fleet({ mode: 'karmada', sources });
    await made.push([web, post]);
    const { holds } = await made.push([]);
    expect([holds.map(({ source }) => source).sort(), boundTo(made, 'web')]).toEqual([['blog', 'shop'], ['birch']]);
    await made.push([], { approvals: { blog: holds.map(({ id }) => id) } });
    expect([made.holders('post'), made.holders('web'), boundTo(made, 'web')]).toEqual([[], ['the hub'], ['birch']]);
  });

  test("a policy that would select the root's object, or take its Secret along, is not delivered", async () => {
    const { push, holders } = fleet({ mode: 'karmada' });
    const roots = shop.secret('roots', {});
    const using = shop.deployment('web', 1, { container: { envFrom: [{ secretRef: { name: 'roots' } }] } });
    for (const policy of [shop.policy('greedy', roots), shop.policy('greedy', using, {}, { propagateDeps: true })]) {
      const errors = errorsIn(await push([roots, from('shop', using, policy)]));
      expect([new Set(errors.map((text) => text.split(':')[0])), holders('greedy')]).toEqual([new Set(['shop']), []]);
    }
  });
});

test('odd names and shapes, and the longest chain that a tenant may have, stop no decision', async () => {
  const { push, holders } = fleet();
  const stages = [{ name: 'constructor', clusters: { clusterNames: ['ash'] }, approval: true }, { name: 'rest' }];
  const odd = [{ rules: 'x', tls: [null, { hosts: [1, {}] }] }, { rules: [null, { host: '.'.repeat(100_000) }] }, null];
  const own = (image) => [
    karmada('RolloutPolicy', 'constructor', { stages }),
    shop.deployment('constructor', 1, { image }),
    ...odd.map((spec, at) => shop.object('networking.k8s.io/v1', 'Ingress', `odd${at}`, { spec })),
  ];
  for (const image of ['a', 'b', 'c']) await push([from('shop', own(image)), from('blog', blog.configMap(image))]);
  expect(holders('c')).toEqual(['ash', 'birch']);
  const chain = Array.from({ length: TENANT_LIMITS.objects }, (_, at) =>
    annotated(shop.configMap(`c${at}`), at > 0 ? { 'berth.dev/depends-on': `ConfigMap/c${at - 1}` } : {}),
  );
  const repository = repositoryOf([FLEET[0], ...from('shop', chain)], { sources: TENANTS });
  const stored = { clusters: [], bindings: [], state: NO_STATE, pauses: [] };
  const { changes } = decide({ repository }, { stored, copies: new Map() }, 0);
  expect(changes.bindings.filter(({ works }) => works[0].verb === 'apply')).toHaveLength(1);
});

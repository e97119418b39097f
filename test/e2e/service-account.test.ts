import { expect } from 'vitest';
import { statusWhere } from './daemon.ts';
import { fleetOf, soon } from './fleet.ts';
import { objectsIn } from './objects.ts';

const test = fleetOf('ash');
const RBAC = 'rbac.authorization.k8s.io';

test("a tenant is written as its account, and the member's RBAC has the last word", async ({ world }) => {
  const { repo, ash, namespace, object, configMap, secret, holders } = world;
  const allow = (...verbs) =>
    ash.apply(
      object(`${RBAC}/v1`, 'Role', 'deployer', { rules: [{ apiGroups: [''], resources: ['configmaps'], verbs }] }),
    );
  const roleRef = { apiGroup: RBAC, kind: 'Role', name: 'deployer' };
  const binding = (name, subject, role = roleRef) =>
    object(`${RBAC}/v1`, 'RoleBinding', name, {
      roleRef: role,
      subjects: [{ kind: 'ServiceAccount', name: subject, namespace }],
    });
  const refusals = (...parts) =>
    statusWhere(repo, `refusals of ${parts}`, ({ problems }) => {
      const errors = problems.filter(({ severity }) => severity === 'error');
      const isClear = ({ source, message }) =>
        source === 'shop' && message.includes(`as system:serviceaccount:${namespace}:deployer, and was refused`);
      return (
        errors.length === parts.length &&
        errors.every(isClear) &&
        parts.every((part) => errors.some(({ message }) => message.includes(part)))
      );
    });
  await world.makeNamespace(ash);
  await Promise.all([allow('create', 'patch'), ash.apply(binding('deployer', 'deployer'))]);

  const blog = { name: 'blog', path: 'blog', namespaces: ['blog'] };
  const [gone, left] = [
    configMap('gone'),
    configMap('left', {}, { annotations: { 'berth.dev/on-removal': 'release' } }),
  ];
  const [theirs, escalation] = [
    objectsIn('blog').secret('theirs', { a: 'b' }),
    binding('admin', 'deployer', { ...roleRef, kind: 'ClusterRole', name: 'cluster-admin' }),
  ];
  repo.push({
    'berth.yaml': {
      sources: [{ name: 'shop', path: 'shop', namespaces: [namespace], serviceAccount: 'deployer' }, blog],
    },
    'clusters.yaml': world.clusters,
    'shop/all.yaml': [gone, left, secret('db', { a: 'b' }), escalation],
    'blog/all.yaml': theirs,
  });
  const daemon = world.run();
  await refusals('Secret', 'RoleBinding');
  await soon(() => Promise.all([gone, left, theirs, escalation].map(holders))).toEqual([['ash'], ['ash'], ['ash'], []]);

  // The account is remembered when both the objects and the tenant have left Git.
  await daemon.kill();
  await allow('get');
  repo.push({ 'berth.yaml': { sources: [blog] }, 'shop/all.yaml': null });
  world.run();
  await refusals('cannot delete', 'cannot patch');
  expect(await holders(gone)).toEqual(['ash']);
  await allow('delete', 'patch');
  await refusals();
  expect([await holders(gone), await world.across(left, ({ metadata }) => metadata.labels ?? {})]).toEqual([
    [],
    { ash: {} },
  ]);
});

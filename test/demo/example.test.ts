import { expect, test } from 'vitest';
import { pathWithTools } from '../../src/sandbox/tools.ts';
import { berth, projectPath } from '../support/cli.ts';

test('the example fleet plans as its comments say, with no warning', async () => {
  const env = { PATH: await pathWithTools(['helm', 'kustomize']) };
  const { status, stdout } = await berth(['plan', projectPath('example-repo'), '-o', 'json'], { env });
  const { bindings, problems, ingresses } = JSON.parse(stdout);
  expect({ status, problems }).toEqual({ status: 0, problems: [] });
  const placed = (kind, name, source = undefined) => {
    const { clusters } = bindings.find(
      (one) => one.resource.kind === kind && one.resource.name.startsWith(name) && one.source === source,
    );
    return Object.fromEntries(clusters.map((cluster) => [cluster.name, cluster.replicas]));
  };
  const everywhere = ['aws-dublin', 'azure-virginia', 'gcp-frankfurt'];

  expect(placed('Deployment', 'storefront')).toEqual({ 'aws-dublin': 4, 'azure-virginia': 2, 'gcp-frankfurt': 2 });
  expect(placed('Deployment', 'catalog')).toEqual({ 'aws-dublin': 2, 'azure-virginia': 2, 'gcp-frankfurt': 2 });
  expect(placed('Deployment', 'search')).toEqual({ 'aws-dublin': 2, 'gcp-frankfurt': 1 });
  const checkout = placed('Deployment', 'checkout', 'production');
  expect(Object.values(checkout)).toEqual([2, 2]);
  expect(Object.keys(placed('ConfigMap', 'checkout-', 'production'))).toEqual(Object.keys(checkout));
  expect(Object.keys(placed('Secret', 'payments', 'production'))).toEqual(Object.keys(checkout));
  expect(placed('Deployment', 'checkout', 'staging')).toEqual({ 'aws-dublin': 1, 'azure-virginia': 1 });
  expect(Object.keys(placed('DaemonSet', 'log-agent'))).toEqual(everywhere);
  expect(Object.keys(placed('Service', 'catalog'))).toEqual(everywhere);
  expect(ingresses).toMatchObject([{ serviceLocations: [{ name: 'storefront', clusters: everywhere }] }]);
});

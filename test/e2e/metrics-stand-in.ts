import { crd } from './objects.ts';

const GROUP = 'external.metrics.k8s.io';

/**
 * Stands in for a metrics adapter: a custom kind that is listed at the path, and in the form, of one external metric.
 * Gives a function that sets the metric's value in a namespace.
 */
export async function standInMetricsApi(server, namespace, metricName) {
  const definition = crd(GROUP, 'ExternalMetricValue', { version: 'v1beta1', plural: metricName });
  definition.metadata.annotations = { 'api-approved.kubernetes.io': 'unapproved, a stand-in' };
  await server.apply(definition);
  return (value) => {
    const path = `/apis/${GROUP}/v1beta1/namespaces/${namespace}/${metricName}/only?fieldManager=sandbox`;
    const metadata = { name: 'only', namespace };
    const metric = {
      apiVersion: `${GROUP}/v1beta1`,
      kind: 'ExternalMetricValue',
      metadata,
      metricName,
      value: String(value),
    };
    return server.send('PATCH', path, metric, 'application/apply-patch+yaml');
  };
}

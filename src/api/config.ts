import { z } from 'zod';
import { count, strings } from './common.ts';

const pointer = z.string().startsWith('/');

/** berth.yaml: the settings that affect a plan. */
export const configSchema = z.strictObject({
  ignore: strings.default([]).describe('Files and folders that are not read, written as in .gitignore.'),
  charts: z
    .array(
      z.strictObject({
        path: z.string().describe('The folder that holds Chart.yaml.'),
        release: z.string().optional().describe("The release name. Defaults to the folder's name."),
        namespace: z.string().optional().describe('The release namespace, and that of objects which name none.'),
        valuesFiles: strings.optional().describe('Paths from the folder that holds berth.yaml.'),
        values: z.looseObject({}).optional().describe('Applied after valuesFiles.'),
        kubeVersion: z.string().optional().describe("The Kubernetes version that templates see. Defaults to Helm's."),
        apiVersions: strings.optional().describe('API versions that templates see, beyond the built-in ones.'),
        hooks: z.boolean().optional().describe('Deliver install and upgrade hooks as ordinary objects.'),
      }),
    )
    .default([])
    .describe('Helm charts to render.'),
  kinds: z
    .array(
      z.strictObject({
        apiVersion: z.string(),
        kind: z.string(),
        replicasPath: pointer.optional().describe('A JSON pointer, such as /spec/replicas.'),
        podTemplatePath: pointer.optional().describe('A JSON pointer, such as /spec/template.'),
        scope: z.enum(['Namespaced', 'Cluster']).optional().describe('Needed when the CRD is not in the repository.'),
      }),
    )
    .default([])
    .describe('Custom kinds.'),
  removals: z
    .strictObject({
      maxObjects: count.default(5).describe('How many objects may leave a cluster within ten minutes.'),
      maxPercent: z.number().min(0).max(100).default(25).describe("The same, as a share of Berth's objects there."),
    })
    .prefault({})
    .describe('Removals from a cluster wait for approval when they pass both limits.'),
  rebalance: z
    .strictObject({
      schedule: z.string().describe('A cron expression.'),
      timezone: z.string().default('UTC').describe('An IANA time zone, such as Europe/Berlin.'),
      maxWorkloads: z.int().min(1).default(5).describe('How many workloads may be moving at a time.'),
    })
    .optional()
    .describe('When work is placed afresh, so that it returns after a recovery.'),
});
export type Config = z.infer<typeof configSchema>;

export const DEFAULT_CONFIG: Config = configSchema.parse({});

import { z } from 'zod';
import { count, strings } from './common.ts';

const pointer = z.string().startsWith('/');

/** berth.yaml: the settings that affect a plan. */
export const configSchema = z.strictObject({
  ignore: strings.default([]).describe('Globs of files and folders that are not read.'),
  charts: z
    .array(
      z.strictObject({
        path: z.string().describe('The folder that holds Chart.yaml.'),
        release: z.string().optional().describe("The release name. Defaults to the folder's name."),
        namespace: z.string().optional(),
        valuesFiles: strings.optional().describe('Paths from the folder that holds berth.yaml.'),
        values: z.looseObject({}).optional().describe('Applied after valuesFiles.'),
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
      maxObjects: count.default(5),
      maxPercent: z.number().min(0).max(100).default(25),
    })
    .prefault({})
    .describe('Removals from a cluster wait for approval when they pass both limits.'),
  rebalance: z
    .strictObject({
      schedule: z.string().describe('A cron expression.'),
      timezone: z.string().default('UTC'),
      maxWorkloads: z.int().min(1).default(5).describe('How many workloads may be moving at a time.'),
    })
    .optional()
    .describe('When work is placed afresh, so that it returns after a recovery.'),
});
export type Config = z.infer<typeof configSchema>;

export const DEFAULT_CONFIG: Config = configSchema.parse({});

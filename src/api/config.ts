import { z } from 'zod';
import { chartSchema } from './chart.ts';
import { count, strings } from './common.ts';
import { sourceSchema } from './source.ts';

const pointer = z.string().startsWith('/');

export const healthExpressionsSchema = z.strictObject({
  current: z.string().describe('True when the object is healthy.'),
  inProgress: z.string().optional().describe('True while it is on its way. Asked first.'),
  failed: z.string().optional().describe('True when it has failed. Asked before current.'),
});
export type HealthExpressions = z.infer<typeof healthExpressionsSchema>;

/** berth.yaml: the settings that affect a plan. */
export const configSchema = z.strictObject({
  ignore: strings.default([]).describe('Files and folders that are not read, written as in .gitignore.'),
  sources: z.array(sourceSchema).optional().describe('Environments and apps, each aimed at its own clusters.'),
  syncWaves: z.boolean().optional().describe("Follow Argo CD's sync waves and hooks at the root, as in a source."),
  charts: z.array(chartSchema).default([]).describe('Helm charts to render.'),
  kinds: z
    .array(
      z.strictObject({
        apiVersion: z.string(),
        kind: z.string(),
        replicasPath: pointer.optional().describe('A JSON pointer, such as /spec/replicas.'),
        podTemplatePath: pointer.optional().describe('A JSON pointer, such as /spec/template.'),
        scope: z.enum(['Namespaced', 'Cluster']).optional().describe('Needed when the CRD is not in the repository.'),
        health: healthExpressionsSchema.optional().describe("CEL over the live object, as in Flux's healthCheckExprs."),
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

import { z } from 'zod';
import { clusterAffinitySchema, resourceSelectorSchema, stringMap, strings } from './common.ts';
import type { Typed } from './object.ts';

const operator = z.enum(['add', 'remove', 'replace']);
const wordEdits = z.array(
  z.strictObject({ containerName: z.string(), operator: z.enum(['add', 'remove']), value: strings.optional() }),
);
const mapEdits = z.array(z.strictObject({ operator, value: stringMap }));
const embeddedEdits = z.array(z.strictObject({ subPath: z.string(), operator, value: z.unknown().optional() }));

const overridersSchema = z.strictObject({
  imageOverrider: z
    .array(
      z.strictObject({
        predicate: z.strictObject({ path: z.string() }).optional(),
        component: z.enum(['Registry', 'Repository', 'Tag']),
        operator,
        value: z.string().optional(),
      }),
    )
    .optional(),
  commandOverrider: wordEdits.optional(),
  argsOverrider: wordEdits.optional(),
  labelsOverrider: mapEdits.optional(),
  annotationsOverrider: mapEdits.optional(),
  fieldOverrider: z
    .array(z.strictObject({ fieldPath: z.string(), json: embeddedEdits.optional(), yaml: embeddedEdits.optional() }))
    .optional(),
  plaintext: z.array(z.strictObject({ path: z.string(), operator, value: z.unknown().optional() })).optional(),
});
export type Overriders = z.infer<typeof overridersSchema>;

export const overrideSpecSchema = z.strictObject({
  resourceSelectors: z.array(resourceSelectorSchema).optional(),
  overrideRules: z
    .array(z.strictObject({ targetCluster: clusterAffinitySchema.optional(), overriders: overridersSchema }))
    .optional(),
  targetCluster: clusterAffinitySchema.optional(),
  overriders: overridersSchema.optional(),
});
/** An OverridePolicy or a ClusterOverridePolicy. */
export type OverridePolicy = Typed<z.infer<typeof overrideSpecSchema>>;

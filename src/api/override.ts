import { z } from 'zod';
import {
  clusterAffinitySchema,
  optionalList,
  optionalObject,
  resourceSelectorSchema,
  stringMap,
  strings,
} from './common.ts';
import type { Typed } from './object.ts';

const operator = z.enum(['add', 'remove', 'replace']);
const wordEdits = z.array(
  z.strictObject({ containerName: z.string(), operator: z.enum(['add', 'remove']), value: strings.optional() }),
);
const mapEdits = z.array(z.strictObject({ operator, value: stringMap }));
const embeddedEdits = z.array(z.strictObject({ subPath: z.string(), operator, value: z.unknown().optional() }));

const overridersSchema = z.strictObject({
  imageOverrider: optionalList({
    predicate: optionalObject({ path: z.string() }),
    component: z.enum(['Registry', 'Repository', 'Tag']),
    operator,
    value: z.string().optional(),
  }),
  commandOverrider: wordEdits.optional(),
  argsOverrider: wordEdits.optional(),
  labelsOverrider: mapEdits.optional(),
  annotationsOverrider: mapEdits.optional(),
  fieldOverrider: optionalList({
    fieldPath: z.string(),
    json: embeddedEdits.optional(),
    yaml: embeddedEdits.optional(),
  }),
  plaintext: optionalList({ path: z.string(), operator, value: z.unknown().optional() }),
});
export type Overriders = z.infer<typeof overridersSchema>;

export const overrideSpecSchema = z.strictObject({
  resourceSelectors: z.array(resourceSelectorSchema).optional(),
  overrideRules: optionalList({ targetCluster: clusterAffinitySchema.optional(), overriders: overridersSchema }),
  targetCluster: clusterAffinitySchema.optional(),
  overriders: overridersSchema.optional(),
});
/** An OverridePolicy or a ClusterOverridePolicy. */
export type OverridePolicy = Typed<z.infer<typeof overrideSpecSchema>>;

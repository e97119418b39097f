import { z } from 'zod';
import { stringMap } from './common.ts';
import { nodeTaintSchema } from './node-shapes.ts';
import { messageOf } from './problem.ts';
import { amountOf } from './quantity.ts';
import { parseYaml } from './yaml.ts';

/** On a Cluster whose nodes scale on demand: how far. Its spec is Karmada's, and has no field for this. */
export const CEILING_ANNOTATION = 'berth.dev/ceiling';

const amount = z
  .union([z.string(), z.number()])
  .refine((quantity) => amountOf(quantity) >= 0, 'Write a quantity, such as 400 or 1600Gi');
const amounts = z.record(z.string(), amount).refine((all) => Object.keys(all).length > 0, 'Name a resource');

const ceilingSchema = z.strictObject({
  /** The most that all of its nodes together may have. */
  resources: amounts,
  /** The kinds of node that it can add. By default, those that it has. */
  nodes: z
    .array(
      z.strictObject({
        allocatable: amounts,
        labels: stringMap.optional(),
        taints: z.array(nodeTaintSchema).optional(),
      }),
    )
    .min(1)
    .optional(),
});
export type Ceiling = z.infer<typeof ceilingSchema>;

/** Throws an error whose message finishes a sentence that begins with the annotation's name. */
export function parseCeiling(text: string): Ceiling {
  let why: string;
  try {
    const { data, error } = ceilingSchema.safeParse(parseYaml(text));
    if (data) return data;
    why = error.issues.map(({ path, message }) => (path.length ? `${path.join('.')}: ${message}` : message)).join('; ');
  } catch (error) {
    why = messageOf(error).replace(/\.$/, '');
  }
  throw new Error(`has to be YAML such as "resources: {cpu: 400, memory: 1600Gi}" (${why})`);
}

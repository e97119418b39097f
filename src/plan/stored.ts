import type { z } from 'zod';

/** Reads JSON that an earlier plan left in an annotation. One that was edited into something else counts as absent. */
export function readStored<T>(schema: z.ZodType<T>, text: string | undefined): T | undefined {
  if (!text) return undefined;
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

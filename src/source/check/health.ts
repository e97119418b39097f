import type { Config, HealthExpressions } from '../../api/config.ts';
import type { Fault } from '../../api/fault.ts';

export async function expressionFaults(health: HealthExpressions): Promise<Fault[]> {
  const { compilePredicate, ExpressionError } = await import('../../lib/cel/predicate.ts');
  return Object.entries(health).flatMap(([field, text]) => {
    // As in Flux, an optional one that is empty is not there.
    if (!text) return field === 'current' ? { path: [field], text: 'is empty. Say when an object is healthy.' } : [];
    try {
      compilePredicate(text);
      return [];
    } catch (error) {
      if (error instanceof ExpressionError) return { path: [field], text: error.message };
      throw error;
    }
  });
}

export async function healthFaults({ kinds }: Config): Promise<Fault[]> {
  const faults: Fault[] = [];
  for (const [index, { health }] of kinds.entries()) {
    for (const { path, text } of health ? await expressionFaults(health) : []) {
      faults.push({ path: ['kinds', index, 'health', ...path], text });
    }
  }
  return faults;
}

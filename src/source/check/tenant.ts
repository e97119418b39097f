import { describe, refOf } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import { errorIn } from '../../api/problem.ts';
import type { Sourced } from '../../api/repository.ts';
import { ownsNamespace } from '../../api/tenancy.ts';
import type { SeparateSource } from '../separate.ts';

/** What a tenant has that is not its to have. */
export function* tenantProblems(objects: readonly Sourced[], { source }: SeparateSource): Generator<Problem> {
  for (const sourced of objects) {
    if (ownsNamespace(source, sourced.object.metadata.namespace)) continue;
    const text = `is outside the namespaces of the tenant ${source.name}: ${source.namespaces?.join(', ')}.`;
    yield errorIn(sourced.file, `${describe(refOf(sourced.object))}: ${text}`, sourced.line);
  }
}

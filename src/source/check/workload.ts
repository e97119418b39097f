import { MAX_REPLICAS } from '../../api/common.ts';
import { cannotBe, each, type Fault, stringMapFaults, wrongType } from '../../api/fault.ts';
import { isRecord, type KubeObject, valueAt } from '../../api/object.ts';
import { amountOf } from '../../api/quantity.ts';
import { nearest } from '../../api/suggest.ts';
import { WORKLOAD_PATHS, type WorkloadPaths } from '../../api/workloads.ts';
import type { Path } from '../../api/yaml/syntax.ts';

export function builtInFaults(object: KubeObject, type: string): Fault[] {
  if (type === 'ConfigMap.' || type === 'Secret.') {
    return ['data', 'stringData', 'binaryData'].flatMap((field) => stringMapFaults(object[field], [field]));
  }
  const shape = WORKLOAD_PATHS.get(type);
  if (!shape) return [];
  const { spec } = object;
  if (spec === undefined || spec === null) return [];
  if (!isRecord(spec)) return [{ path: ['spec'], text: wrongType('a map', spec) }];
  return [...shape.counts.flatMap((path) => strayCount(object, spec, String(path[1]))), ...shapeFaults(object, shape)];
}

/** A count that is misspelt or misplaced would be planned as the default of 1. */
function strayCount(object: KubeObject, spec: Record<string, unknown>, field: string): Fault[] {
  if (field in spec) return [];
  if (field in object) return [{ path: [field], text: `is not a field. Check its indentation: spec.${field} is one.` }];
  const stray = Object.keys(spec).find((key) => nearest(key, [field]));
  return stray ? [{ path: ['spec', stray], text: `is not a field. Did you mean ${field}?` }] : [];
}

export function shapeFaults(object: KubeObject, { counts, podTemplate }: WorkloadPaths): Fault[] {
  const faults = counts.flatMap((path) => countFaults(valueAt(object, path), path));
  return podTemplate ? faults.concat(podFaults(object, podTemplate)) : faults;
}

export function countFaults(value: unknown, path: Path): Fault[] {
  if (value === undefined || value === null) return [];
  if (typeof value !== 'number') return [{ path, text: wrongType('a whole number', value) }];
  if (!Number.isInteger(value) || value < 0)
    return [{ path, text: `has to be a whole number from 0, but is ${value}.` }];
  return value > MAX_REPLICAS ? [{ path, text: `is past the limit of ${MAX_REPLICAS.toLocaleString('en')}.` }] : [];
}

function podFaults(object: KubeObject, template: Path): Fault[] {
  const faults: Fault[] = [];
  const expect = (wanted: 'a map' | 'a list', found: [unknown, Path][]) => {
    for (const [value, path] of found) {
      if (!(wanted === 'a map' ? isRecord : Array.isArray)(value))
        faults.push({ path, text: wrongType(wanted, value) });
    }
    return found;
  };
  const inside = (found: [unknown, Path][], pattern: string) =>
    found.flatMap(([, path]) => each(object, pattern, path));
  const pod = expect('a map', each(object, 'spec', template));
  const lists = expect('a list', [...inside(pod, 'containers'), ...inside(pod, 'initContainers')]);
  if (faults.length > 0) return faults;
  const containers = expect('a map', inside(lists, '*'));
  const resources = expect('a map', inside([...pod, ...containers], 'resources'));
  const amounts = expect('a map', [...inside(resources, 'requests'), ...inside(resources, 'limits')]);
  if (faults.length > 0) return faults;
  const marks = template.length > 0 ? ['metadata.labels', 'metadata.annotations'] : [];
  return marks
    .flatMap((pattern) => each(object, pattern, template))
    .flatMap(([map, path]) => stringMapFaults(map, path))
    .concat(quantityFaults([...inside(amounts, '*'), ...inside(pod, 'overhead.*')]));
}

export function quantityFaults(found: [unknown, Path][]): Fault[] {
  return found.flatMap(([value, path]) => {
    if (typeof value !== 'string' && typeof value !== 'number') return { path, text: wrongType('a quantity', value) };
    return amountOf(value) >= 0 ? [] : cannotBe(path, value, 'Write a quantity, such as 2, 500m or 1.5Gi.');
  });
}

import { remembered, sortedSet } from '../lib/collections.ts';
import { textAt } from './fault.ts';
import { type KubeObject, type TypeMeta, valueAt } from './object.ts';
import { typeOf } from './workloads.ts';
import type { Path } from './yaml/syntax.ts';

const INGRESSES = new Set([
  'Ingress.networking.k8s.io',
  'Ingress.extensions',
  'MultiClusterIngress.networking.karmada.io',
]);
const ROUTES = new Set(['HTTPRoute', 'GRPCRoute', 'TLSRoute'].map((kind) => `${kind}.gateway.networking.k8s.io`));
const LONGEST_HOST = 253;

/** What a rule with no host asks for: whatever reaches its cluster. */
export const ANY_HOST = '';

export const takesHosts = (type: TypeMeta): boolean => INGRESSES.has(typeOf(type)) || ROUTES.has(typeOf(type));

/**
 * Each host that an object asks for, in lower case, with its field. An Ingress's wildcard stands for one label, and
 * stays `*`. A route's stands for any number, and becomes `**`.
 */
export function hostFieldsOf(object: KubeObject): [host: string, path: Path][] {
  const itemsAt = (...path: Path): Path[] => {
    const list = valueAt(object, path);
    return Array.isArray(list) ? list.map((_, index) => [...path, index]) : [];
  };
  const hostAt = (path: Path, wildcard = '*'): [string, Path] => {
    const host = textAt(object, ...path)
      .trim()
      .toLowerCase()
      .slice(0, LONGEST_HOST + 1);
    return [host.replace(/^\*?\.?$|\.$/, '').replace(/^\*+/, wildcard), path];
  };
  if (INGRESSES.has(typeOf(object))) {
    const rules = itemsAt('spec', 'rules').map((rule) => [...rule, 'host']);
    const secured = itemsAt('spec', 'tls').flatMap((tls) => itemsAt(...tls, 'hosts'));
    return [...(rules.length > 0 ? rules : [['spec', 'defaultBackend']]), ...secured].map((path) => hostAt(path));
  }
  if (!ROUTES.has(typeOf(object))) return [];
  const named = itemsAt('spec', 'hostnames').map((path) => hostAt(path, '**'));
  // In a mesh, a route is attached to a Service and takes nothing from outside.
  const isAtGateway = itemsAt('spec', 'parentRefs').some((parent) => textAt(object, ...parent, 'kind') !== 'Service');
  return named.length > 0 || !isAtGateway ? named : [[ANY_HOST, ['spec']]];
}

export const hostsOf = remembered((object: KubeObject) => sortedSet(hostFieldsOf(object).map(([host]) => host)));

/** A host or wildcard, and every wildcard that includes it. Two meet when one is among those of the other. */
export function widerHosts(host: string): string[] {
  const [first, ...labels] = host.split('.');
  const wildcards = labels.map((_, index) => `**.${labels.slice(index).join('.')}`);
  return labels.length === 0 || first === '**' ? [host, ...wildcards] : [host, `*.${labels.join('.')}`, ...wildcards];
}

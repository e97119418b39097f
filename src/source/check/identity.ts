import { distance } from 'fastest-levenshtein';
import { cannotBe, type Fault, quoted, wrongType } from '../../api/fault.ts';
import { type KarmadaKind, KINDS } from '../../api/kinds.ts';
import { groupOf } from '../../api/object.ts';
import { nearest } from '../../api/suggest.ts';
import { typeOf } from '../../api/workloads.ts';
import type { Path } from '../../api/yaml/syntax.ts';
import { BUILT_IN_KINDS, IDLE_KARMADA_KINDS, KARMADA_KINDS, KNOWN_KINDS, type KnownKind } from './catalog.ts';

const LABEL = '[a-z0-9](?:[-a-z0-9]*[a-z0-9])?';
const SUBDOMAIN = `${LABEL}(?:\\.${LABEL})*`;
const API_VERSION = new RegExp(`^(?:${SUBDOMAIN}/)?(?=[a-z])${LABEL}$`);
const KIND = /^[A-Za-z](?:[-A-Za-z0-9]{0,61}[A-Za-z0-9])?$/;

interface NameRule {
  pattern: RegExp;
  longest: number;
  rule: string;
}
const ENDS = 'and start and end with a letter or digit';
export const DNS_LABEL: NameRule = {
  pattern: new RegExp(`^${LABEL}$`),
  longest: 63,
  rule: `Use lower-case letters, digits and "-", ${ENDS}.`,
};
export const DNS_SUBDOMAIN: NameRule = {
  pattern: new RegExp(`^${SUBDOMAIN}$`),
  longest: 253,
  rule: `Use lower-case letters, digits, "-" and ".", ${ENDS}.`,
};
const PATH_SEGMENT: NameRule = {
  pattern: /^(?!\.\.?$)[^/%\\\p{C}\u2028\u2029]+$/u,
  longest: 253,
  rule: 'It cannot be "." or "..", or hold "/", "\\", "%" or control characters.',
};

const LOOSELY_NAMED = new Set(
  `APIService CSIDriver CertificateSigningRequest ClusterRole ClusterRoleBinding ClusterTrustBundle Event IPAddress
   PodDisruptionBudget Role RoleBinding`.split(/\s+/),
);

export function nameRuleOf(type: string): NameRule {
  if (type === 'Namespace.' || type === 'Service.') return DNS_LABEL;
  return LOOSELY_NAMED.has(BUILT_IN_KINDS.get(type)?.kind ?? '') ? PATH_SEGMENT : DNS_SUBDOMAIN;
}

export function nameFaults(name: unknown, path: Path, { pattern, longest, rule }: NameRule): Fault[] {
  if (typeof name !== 'string') return [{ path, text: wrongType('a string', name) }];
  if (name.length > longest) return [{ path, text: `is longer than ${longest} characters.` }];
  return pattern.test(name) ? [] : [cannotBe(path, name, rule)];
}

/** What is wrong with an apiVersion and kind. A near miss is refused, or a mistyped policy would pass as a workload. */
export function typeFaults(apiVersion: string, kind: string): Fault[] {
  const type = typeOf({ apiVersion, kind });
  const wellFormed = apiVersion.length <= 317 && API_VERSION.test(apiVersion);
  if (IDLE_KARMADA_KINDS.has(type) && wellFormed) return [];
  if (BUILT_IN_KINDS.has(type) && wellFormed && /(^|\/)v\d+((alpha|beta)\d+)?$/.test(apiVersion)) return [];
  if (KARMADA_KINDS.has(type) && KINDS[kind as KarmadaKind]?.apiVersion === apiVersion) return [];
  const meant = apiVersion.length <= 317 ? meantKind(apiVersion.toLowerCase(), kind) : undefined;
  if (meant) return corrections(apiVersion, kind, meant);
  if (!wellFormed) return [cannotBe(['apiVersion'], apiVersion, 'Write GROUP/VERSION, as in apps/v1.')];
  if (!KIND.test(kind)) return [cannotBe(['kind'], kind, 'Use letters and digits.')];
  if (/(^|\.)karmada\.io$/.test(groupOf(apiVersion))) {
    return [{ path: ['kind'], text: `cannot be ${quoted(kind)}: Karmada has no such kind.` }];
  }
  return [];
}

const groupsOf = (kinds: Map<string, KnownKind>) => new Set([...kinds.values()].map(({ group }) => group));
const BUILT_IN_GROUPS = groupsOf(BUILT_IN_KINDS);
const OWN_GROUP = groupOf(KINDS.RolloutPolicy.apiVersion);
const OWN_KINDS = [...KARMADA_KINDS.values()].filter(({ group }) => group === OWN_GROUP);
const KARMADA_GROUPS = [...groupsOf(KARMADA_KINDS)].filter((group) => group !== OWN_GROUP);

/** Other projects reuse these kinds' names, so a guess is made only where the group cannot be another project's. */
function meantKind(apiVersion: string, kind: string): KnownKind | undefined {
  const group = apiVersion.includes('/') || !apiVersion.includes('.') ? groupOf(apiVersion) : apiVersion;
  const reserved = !group.includes('.') || BUILT_IN_GROUPS.has(group);
  const karmada = /(^|\.)karmada(\.|$)/.test(group) || KARMADA_GROUPS.some((known) => distance(known, group) <= 2);
  const all = [...KNOWN_KINDS.values()];
  const sameName = all.filter((known) => known.kind.toLowerCase() === kind.toLowerCase());
  const near = sameName.find((known) => distance(known.group, group) <= 1 || known.group.startsWith(`${group}.`));
  if (near && (reserved || karmada || near.group.endsWith('k8s.io'))) return near;
  if (!reserved && !karmada) return meantOwnKind(group, kind);
  if (sameName[0]) return sameName[0];
  return spelledLike(kind, karmada ? [...KARMADA_KINDS.values()] : all.filter((known) => known.group === group));
}

/** Berth's group is so short that other projects' are near it, so either it or the kind has to be right. */
function meantOwnKind(group: string, kind: string): KnownKind | undefined {
  if (group === OWN_GROUP) return spelledLike(kind, OWN_KINDS);
  const isNear = /(^|\.)berth\./.test(group) || distance(group, OWN_GROUP) <= 2;
  return isNear ? OWN_KINDS.find((known) => known.kind === kind) : undefined;
}

function spelledLike(kind: string, candidates: readonly KnownKind[]): KnownKind | undefined {
  const names = candidates.map((known) => known.kind);
  const spelling = nearest(kind, names);
  return candidates.find((known) => known.kind === spelling);
}

function corrections(apiVersion: string, kind: string, meant: KnownKind): Fault[] {
  const faults: Fault[] = [];
  if (kind !== meant.kind) faults.push(cannotBe(['kind'], kind, `Did you mean ${meant.kind}?`));
  const wanted = usualApiVersion(meant);
  const builtIn = BUILT_IN_GROUPS.has(meant.group);
  const fine = apiVersion === wanted || (builtIn && kind !== meant.kind && groupOf(apiVersion) === meant.group);
  if (!fine) faults.push(cannotBe(['apiVersion'], apiVersion, `Did you mean ${wanted}?`));
  return faults;
}

function usualApiVersion({ group, kind }: KnownKind): string {
  if (!BUILT_IN_GROUPS.has(group)) return KINDS[kind as KarmadaKind]?.apiVersion ?? `${group}/v1alpha1`;
  return group === '' ? 'v1' : `${group}/${group === 'autoscaling' ? 'v2' : 'v1'}`;
}

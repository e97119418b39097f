import pLimit from 'p-limit';
import { groupOf } from '../api/object.ts';
import type { Client } from '../kube/client.ts';
import { hasStatus } from '../kube/errors.ts';
import { NAMESPACES, type Resource } from '../kube/paths.ts';
import { defined, groupBy, obtain, sortedSet } from '../lib/collections.ts';
import { someOf } from '../plan/words.ts';
import type { Examination, PolicyRule, Seriousness } from './diagnosis.ts';

/** Some verbs on one kind, and what is lost without them. */
export interface NeededRight {
  readonly resource: Pick<Resource, 'apiVersion' | 'plural'>;
  readonly subresource?: string;
  readonly verbs: readonly string[];
  /** Absent for all, and for a kind that has none. */
  readonly namespace?: string;
  readonly name?: string;
  /** Whom Berth acts as, if not itself. */
  readonly user?: string;
  /** Finishes "Berth may not …, so ". */
  readonly loss: string;
  /** An error by default. */
  readonly seriousness?: Seriousness;
}

export const FOLLOW = ['list', 'watch'];
export const WRITE = ['create', 'patch', 'delete'];

const REVIEWS = '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews';
const CONCURRENCY = 8;

/** Asks one server what the credentials may do. It answers a review and stores nothing. */
export class Reviewer {
  readonly #answers = new Map<string, Promise<boolean>>();
  readonly #inTurn = pLimit(CONCURRENCY);

  constructor(private readonly client: Client) {}

  /** Each right with only the verbs that are refused, where any is. */
  async lacking(rights: readonly NeededRight[]): Promise<NeededRight[]> {
    const judged = await Promise.all(
      rights.map(async (right) => {
        const allowed = await Promise.all(right.verbs.map((verb) => this.#may(right, verb)));
        return { ...right, verbs: right.verbs.filter((_, index) => !allowed[index]) };
      }),
    );
    return judged.filter(({ verbs }) => verbs.length > 0);
  }

  /** Most rights are given for the whole cluster, and then one review answers for every namespace. */
  async #may(right: NeededRight, verb: string): Promise<boolean> {
    const isEverywhere = right.namespace && !right.user && (await this.#ask({ ...right, namespace: undefined }, verb));
    return isEverywhere || this.#ask(right, verb);
  }

  #ask({ resource, subresource, namespace, name, user }: NeededRight, verb: string): Promise<boolean> {
    const group = groupOf(resource.apiVersion);
    const spec = { resourceAttributes: { group, resource: resource.plural, subresource, namespace, name, verb } };
    const body = JSON.stringify({ apiVersion: 'authorization.k8s.io/v1', kind: 'SelfSubjectAccessReview', spec });
    const headers = { 'content-type': 'application/json', ...(user && { 'Impersonate-User': user }) };
    return obtain(this.#answers, `${user} ${body}`, () =>
      this.#inTurn(async () => {
        const call = { method: 'POST', path: REVIEWS, headers, body };
        return (await this.client.send<{ status?: { allowed?: boolean } }>(call)).status?.allowed === true;
      }),
    );
  }
}

/** Those of these namespaces that the server lacks. Undefined where Berth may not list them. */
export async function absentNamespaces(client: Client, wanted: readonly string[]): Promise<string[] | undefined> {
  const absent = new Set(wanted);
  try {
    for await (const { items } of client.pages(NAMESPACES)) for (const one of items) absent.delete(one.metadata.name);
  } catch (error) {
    if (hasStatus(error, 403)) return undefined;
    throw error;
  }
  return sortedSet([...absent]);
}

/** The right to make the namespaces that are missing, or that may be. */
export function namespaceRights(absent: readonly string[] | undefined): NeededRight[] {
  const right = { resource: NAMESPACES, verbs: ['create'] };
  if (!absent) return [{ ...right, loss: 'each namespace has to exist already', seriousness: 'warning' }];
  return absent.length > 0 ? [{ ...right, loss: `nothing can go into ${someOf(absent)}` }] : [];
}

/** One diagnosis for all that costs the same, with the rules that would mend it. */
export function noteLacking(examination: Examination, lacking: readonly NeededRight[]): void {
  const alike = groupBy(lacking, ({ user, loss, namespace }) => `${user} ${loss} ${namespace === undefined}`);
  for (const rights of alike.values()) {
    const [{ user = 'Berth', loss, seriousness = 'error' }] = rights;
    const rules = rulesFor(rights);
    const namespaces = sortedSet(rights.flatMap(({ namespace }) => namespace ?? []));
    const deeds = Array.from(
      groupBy(rules, ({ verbs }) => verbs.join(', ')),
      ([verbs, same]) => {
        const kinds = same.map(({ resources, resourceNames }) => [resources, resourceNames ?? []].flat().join(' '));
        return `${verbs} ${kinds.join(', ')}`;
      },
    );
    const where = namespaces.length > 0 ? ` in ${someOf(namespaces)}` : '';
    const role = namespaces.length > 0 ? 'a Role there, or a ClusterRole,' : 'a ClusterRole';
    const remedy = `Bind ${role} with these rules to ${user === 'Berth' ? "Berth's account" : 'that account'}.`;
    examination.fault(seriousness, `${user} may not ${deeds.join('; or ')}${where}, so ${loss}.`, remedy, rules);
  }
  if (lacking.length === 0) examination.ok('Berth has every right that it needs.');
}

function rulesFor(rights: readonly NeededRight[]): PolicyRule[] {
  const pathOf = ({ resource, subresource }: NeededRight) => resource.plural + (subresource ? `/${subresource}` : '');
  const same = groupBy(rights, (right) => `${groupOf(right.resource.apiVersion)} ${pathOf(right)} ${right.name}`);
  return Array.from(same.values(), (all) => {
    const [first] = all;
    return defined({
      apiGroups: [groupOf(first.resource.apiVersion)],
      resources: [pathOf(first)],
      resourceNames: first.name ? [first.name] : undefined,
      verbs: [...new Set(all.flatMap(({ verbs }) => verbs))],
    });
  });
}

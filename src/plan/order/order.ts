import type { Config } from '../../api/config.ts';
import { describe, digest, refOf } from '../../api/object.ts';
import { hasOrderMarks, referencesOf, restartsOnChange } from '../../api/ordering.ts';
import type { Problem } from '../../api/problem.ts';
import { lineOfField, type Repository } from '../../api/repository.ts';
import { isTenant, sourcesByName } from '../../api/tenancy.ts';
import { append, defined, groupBy, NONE, sortedSet } from '../../lib/collections.ts';
import { idIn } from '../item.ts';
import { configOf } from '../render/restarts.ts';
import type { Bounds } from '../sources/bounds.ts';
import { sourcesOf } from '../sources/bounds.ts';
import { tenantOf } from '../tenants/owner.ts';
import { planError } from '../words.ts';
import { layersOf } from './graph.ts';
import { idleMarks } from './idle-marks.ts';
import { ladderNeeds, sourceNeeds } from './ladders.ts';
import { ReferenceIndex } from './references.ts';
import type { Order, Orderable, Ordered, Prerequisite } from './types.ts';

type OrderNode = Orderable | Prerequisite;

export interface OrderFound {
  readonly order?: Order;
  readonly problems: readonly Problem[];
}

export const NO_ORDER: OrderFound = { problems: NONE };
const MOST_IN_CHAIN = 20;
/** Each hint reads all objects. */
const MOST_UNKNOWN = 200;

const isObject = (node: OrderNode): node is Orderable => 'key' in node;
export const idOfOrderable = ({ key, source }: Orderable): string => idIn(source.sourceName, key);

/** Whether any object of a repository may have to wait for another. */
export function asksForOrder({ objects, config }: Pick<Repository, 'objects' | 'config'>): boolean {
  return config.sources?.some(({ dependsOn }) => dependsOn?.length) || objects.some(hasOrderMarks);
}

/** What each object waits for. `objects` are all that are in the plan, sorted by key. */
export function orderOf(
  objects: readonly Orderable[],
  config: Config,
  overlap: Bounds['overlap'],
  unread: readonly string[] = NONE,
): OrderFound {
  const marked = objects.filter(({ source }) => hasOrderMarks(source));
  const problems = marked.flatMap(({ source }) => [...idleMarks(source, config)]);
  const needs = new Map<Orderable, Prerequisite[]>();
  const faults = new Map<Orderable, string>();
  // No reference crosses a tenant's border, either way.
  const circles = groupBy(objects, ({ source }) => tenantOf(source, config));
  const indexes = new Map(Array.from(circles, ([tenant, own]) => [tenant, new ReferenceIndex(own, overlap)]));
  const indexFor = ({ source }: Orderable) => indexes.get(tenantOf(source, config)) as ReferenceIndex;
  const sources = sourcesByName(config);
  const mayBeUnread = unread.some((name) => !isTenant(sources.get(name)));
  const unknown = new Map<string | undefined, number>();
  for (const one of marked) {
    const tenant = tenantOf(one.source, config);
    for (const reference of referencesOf(one.source.object)) {
      if ((unknown.get(tenant) ?? 0) >= MOST_UNKNOWN) break;
      const found = indexFor(one).find(one.source, reference);
      append(needs, one, { members: typeof found === 'string' ? NONE : found, after: NONE });
      if (typeof found !== 'string') continue;
      unknown.set(tenant, (unknown.get(tenant) ?? 0) + 1);
      faults.set(one, `${reference.text}, which is not in the plan`);
      if (mayBeUnread && reference.target && !tenant) continue;
      const line = lineOfField(one.source, ['metadata', 'annotations', reference.annotation]);
      problems.push({ ...planError(one.source, `${reference.annotation} ${found}`), line });
    }
  }
  for (const [one, needed] of [...ladderNeeds(objects, config), ...sourceNeeds(objects, config)])
    append(needs, one, needed);
  for (const one of unread.length > 0 ? objects : NONE) {
    const missing = sourcesOf(one.source)
      .flatMap((name) => sources.get(name)?.dependsOn ?? [])
      .find((name) => unread.includes(name));
    if (missing) faults.set(one, `the source ${missing} to be read`);
  }
  // Pods that restarted before their config had arrived would not restart again.
  for (const one of marked.filter(({ source }) => restartsOnChange(source))) {
    const used = configOf(one.source, config.kinds).flatMap(({ name, key }) =>
      indexFor(one).withKey(one.source, name, key),
    );
    const members = used.filter((needed) => needs.has(needed));
    if (members.length > 0) append(needs, one, { label: 'its config', members, after: NONE, isArgos: true });
  }

  const { depths, cycles, groups } = layersOf<OrderNode>(
    needs.keys(),
    (node) => (isObject(node) ? (needs.get(node) ?? NONE) : [...node.members, ...node.after]),
    (node) => Number(isObject(node)),
  );
  const order = new Map<string, Ordered>();
  for (const nodes of groups) {
    const linked = nodes.filter(isObject);
    const group = digest(linked.map(({ key }) => key).sort()[0] ?? '', 8);
    const isArgos = nodes.every((node) => isObject(node) || node.isArgos);
    for (const one of linked) {
      const fault = depths.has(one) ? faults.get(one) : 'a cycle of dependencies to be broken';
      order.set(
        idOfOrderable(one),
        defined({ needs: needs.get(one) ?? NONE, depth: depths.get(one) ?? 0, group, isArgos, fault }),
      );
    }
  }
  return { order: order.size > 0 ? order : undefined, problems: [...problems, ...cycles.flatMap(cycleError)] };
}

function cycleError(cycle: readonly OrderNode[]): Problem[] {
  const first = cycle.find(isObject);
  // Sources that depend on each other are refused when berth.yaml is read.
  if (!first) return [];
  const start = cycle.indexOf(first);
  const names = [...cycle.slice(start, -1), ...cycle.slice(0, start + 1)].flatMap((node) =>
    isObject(node) ? describe(refOf(node.source.object)) : (node.label ?? []),
  );
  const shown = names.length > MOST_IN_CHAIN ? [...names.slice(0, MOST_IN_CHAIN - 2), '…', ...names.slice(-1)] : names;
  return [planError(first.source, `waits for itself: ${shown.join(' → ')}. Break the cycle.`)];
}

export function needsText({ needs }: Ordered): string[] {
  return needs.flatMap(
    ({ label, members }) => label ?? sortedSet(members.map(({ source }) => describe(refOf(source.object)))),
  );
}

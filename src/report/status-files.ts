import type { Binding } from '../api/binding.ts';
import type { Cluster } from '../api/cluster.ts';
import { canonicalJson, compareText, type KubeObject } from '../api/object.ts';
import { toYaml } from '../api/yaml.ts';
import { code, note } from './document.ts';
import { toMarkdown } from './markdown.ts';
import { scrubUrls } from './redact.ts';
import { statusOf } from './status.ts';
import { statusDocument } from './status-document.ts';
import { bindingsFile, STATUS_FILE } from './status-format.ts';
import type { Report } from './types.ts';
import { groupBy } from './words.ts';

export { statusCommitMessage } from './status-commit.ts';

const README_ROWS = 200;
/** Well under the 500 KiB at which GitHub stops drawing a README. */
const README_BYTES = 200_000;
/** kubectl keeps a whole copy of the spec here, credentials included. */
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/** The content of the status branch, by path. Equal state gives equal bytes. */
export function statusFiles(report: Report): Map<string, string> {
  const status = statusOf(report);
  const readme = [
    ...statusDocument(status, report.live.bindings, README_ROWS),
    note(
      'Berth rewrites this page when something changes. The full record is in ',
      code('bindings/'),
      ', ',
      code('clusters.yaml'),
      ' and ',
      code(STATUS_FILE),
      '.',
    ),
  ];
  const files = new Map([
    ['README.md', toMarkdown(readme, README_BYTES)],
    [STATUS_FILE, `${JSON.stringify(status, withoutPasswords, 2)}\n`],
    ['clusters.yaml', documents(report.live.clusters, storedCluster)],
  ]);
  const namespaces = groupBy(report.live.bindings, ({ metadata }) => metadata.namespace);
  for (const [namespace, group] of namespaces) files.set(bindingsFile(namespace), documents(group, storedBinding));
  return files;
}

/** Files that Berth may rewrite or delete. Whatever else people put on the branch stays. */
export function ownsStatusFile(path: string): boolean {
  return ['README.md', STATUS_FILE, 'clusters.yaml'].includes(path) || /^bindings\/[^/]+\.yaml$/.test(path);
}

const texts = new WeakMap<KubeObject, string>();

function documents<T extends KubeObject>(objects: readonly T[], stored: (object: T) => KubeObject): string {
  if (!objects.length) return toYaml({ apiVersion: 'v1', kind: 'List', items: [] });
  const textOf = (object: T) => {
    const text = texts.get(object) ?? toYaml(JSON.parse(canonicalJson(stored(object)), withoutPasswords));
    texts.set(object, text);
    return text;
  };
  return objects
    .toSorted((a, b) => compareText(a.metadata.name, b.metadata.name))
    .map(textOf)
    .join('---\n');
}

/** Annotations hold JSON, in which a URL ends at its closing quote. */
function withoutPasswords(_key: string, value: unknown): unknown {
  return typeof value === 'string' && value.includes('@') ? value.split('"').map(scrubUrls).join('"') : value;
}

function lasting({ apiVersion, kind, metadata, status }: KubeObject): KubeObject {
  const { name, namespace, labels, generation, deletionTimestamp } = metadata;
  const annotations = Object.entries(metadata.annotations ?? {}).filter(([key]) => key !== LAST_APPLIED);
  return {
    apiVersion,
    kind,
    metadata: {
      name,
      namespace,
      labels: Object.keys(labels ?? {}).length ? labels : undefined,
      annotations: annotations.length ? Object.fromEntries(annotations) : undefined,
      generation,
      deletionTimestamp,
    },
    status,
  };
}

function storedCluster(cluster: Cluster): KubeObject {
  return { ...lasting(cluster), spec: cluster.spec && { ...cluster.spec, proxyHeader: undefined } };
}

function storedBinding(binding: Binding): KubeObject {
  const resource = { ...binding.spec.resource, uid: undefined, resourceVersion: undefined };
  return { ...lasting(binding), spec: { ...binding.spec, resource } };
}

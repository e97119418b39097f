import type { Capabilities } from '../../api/capabilities.ts';
import { ChartUnavailable, unpack } from '../charts/archive.ts';
import { CURRENT_APIS } from './current-apis.ts';

/** What a chart can tell of a cluster. It is rendered again only for clusters that differ in that. */
export interface Asks {
  readonly kubeVersion: boolean;
  readonly apiVersions: boolean;
}

export const ASKS_ALL: Asks = { kubeVersion: true, apiVersions: true };

const MENTION = /\bCapabilities\b(?:\.(KubeVersion|APIVersions|HelmVersion))?/g;
const NOT_A_TEMPLATE = /(^|\/)(crds\/.*|(README|CHANGELOG)[^/]*)$/;
/** Past this many archives, a chart is taken to ask everything. Each may take long to unpack. */
const MOST_ARCHIVES = 50;

/** Looks through a chart's files and values, since `tpl` makes a template of any text. It may err towards yes. */
export async function asksOf(contents: Iterable<[string, Uint8Array | string]>): Promise<Asks> {
  const asks = { kubeVersion: false, apiVersions: false };
  let archives = 0;
  const search = async (files: typeof contents): Promise<void> => {
    for (const [path, content] of files) {
      if (asks.kubeVersion && asks.apiVersions) return;
      if (NOT_A_TEMPLATE.test(path) && !path.includes('templates/')) continue;
      if (typeof content !== 'string' && path.endsWith('.tgz')) {
        if (++archives > MOST_ARCHIVES) Object.assign(asks, ASKS_ALL);
        else await search(await unpack(content).catch(unknownArchive));
        continue;
      }
      const text = typeof content === 'string' ? content : Buffer.from(content).toString('latin1');
      asks.kubeVersion ||= path.endsWith('Chart.yaml') && /\bkubeVersion\b/.test(text);
      for (const [, field] of text.matchAll(MENTION)) {
        asks.kubeVersion ||= !field || field === 'KubeVersion';
        asks.apiVersions ||= !field || field === 'APIVersions';
      }
    }
  };
  const unknownArchive = (error: unknown) => {
    if (!(error instanceof ChartUnavailable)) throw error;
    Object.assign(asks, ASKS_ALL);
    return [];
  };
  await search(contents);
  return asks;
}

/** What an entry of berth.yaml or of `helmCharts` says that its templates see. */
interface GivenCapabilities {
  readonly kubeVersion?: string;
  readonly apiVersions?: readonly string[];
}

export const unlessGiven = (asks: Asks, { kubeVersion }: GivenCapabilities): Asks =>
  kubeVersion ? { ...asks, kubeVersion: false } : asks;

/** An entry's own version wins, and its APIs are added to the cluster's. */
export function seenBy(given: GivenCapabilities, cluster?: Capabilities): GivenCapabilities {
  const apiVersions = cluster?.apiVersions.length ? cluster.apiVersions : CURRENT_APIS;
  return {
    kubeVersion: given.kubeVersion || cluster?.kubeVersion,
    apiVersions: [...(given.apiVersions ?? []), ...apiVersions],
  };
}

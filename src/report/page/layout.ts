import { createHash } from 'node:crypto';
import { TRAFFIC_CONTROL } from '../../api/cluster.ts';
import { compareText } from '../../api/object.ts';
import { groupBy } from '../../lib/collections.ts';
import { type Block, code, state, type Text } from '../document.ts';
import { clusterState } from '../sections.ts';
import type { ClusterSummary } from '../status-format.ts';
import { counted, percent } from '../words.ts';
import { gridData, type Row } from './grid.ts';
import { escaped, textHtml, toHtml } from './html.ts';
import { PAGE_SCRIPT } from './script.ts';
import { PAGE_STYLE } from './style.ts';

export interface PageContent {
  readonly title: string;
  /** What comes before the clusters, and after the grid. */
  readonly above: readonly Block[];
  readonly below: readonly Block[];
  readonly clusters: readonly ClusterSummary[];
  readonly rows: readonly Row[];
  /** The HTML behind a click, in pieces. Absent when the server gives it on demand. */
  readonly details?: (key: string) => string[];
}

const hashOf = (text: string) => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;
/** In the page rather than a header, so that it applies to a saved file too. */
const POLICY = `default-src 'none'; script-src ${hashOf(PAGE_SCRIPT)}; style-src ${hashOf(PAGE_STYLE)}; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'`;

export function layOut({ title, above, below, clusters: unordered, rows, details }: PageContent): string {
  const clusters = unordered.toSorted((a, b) => compareText(placeOf(a), placeOf(b)));
  const data = gridData(
    clusters.map(({ name }) => name),
    rows,
    details,
  );
  const options = data.states.map(({ label }, index) => (label ? `<option value="${index}">${label}</option>` : ''));
  const heads = clusters.map(
    ({ name, ready }) =>
      `<div class="column${ready === false ? ' bad' : ''}" role="columnheader" title="${escaped(name)}">${escaped(name)}</div>`,
  );
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>${title} · Berth</title>
<style>${PAGE_STYLE}</style>
<h1>Berth <span>${title}</span></h1>
${toHtml(above)}
${clusters.length ? `<h2>Clusters</h2>\n<div id="clusters">${groupsHtml(clusters)}</div>` : ''}
<h2>What runs where</h2>
<div class="tools">
<input id="search" type="search" placeholder="Search by name, namespace, kind or cluster" aria-label="Search" autocomplete="off">
<select id="filter" aria-label="State" autocomplete="off"${options.some(Boolean) ? '' : ' hidden'}><option value="">Any state</option>${options.join('')}</select>
<span id="count" role="status"></span>
</div>
<div id="grid" role="grid" tabindex="0" aria-label="Replicas by object and cluster">
<div id="head" role="row"><div class="name" role="columnheader">Object</div>${heads.join('')}</div>
<div id="rows" role="rowgroup"></div>
</div>
<p id="empty" hidden>${rows.length ? 'Nothing matches.' : 'Nothing is placed.'}</p>
<noscript><p>The grid needs JavaScript.</p></noscript>
${toHtml(below)}
<dialog id="details" aria-labelledby="subject"><div><button id="close">Close</button><h2 id="subject"></h2><div id="why"></div></div></dialog>
<script id="data" type="application/json">${JSON.stringify(data).replaceAll('<', '\\u003c')}</script>
<script>${PAGE_SCRIPT}</script>
</html>
`;
}

function placeOf({ provider = '', region = '' }: ClusterSummary): string {
  return `${provider}\n${region}`;
}

function groupsHtml(clusters: readonly ClusterSummary[]): string {
  let column = 0;
  const groups = [...groupBy(clusters, placeOf).values()].map((group) => {
    const { provider, region } = group[0];
    const heading = `${escaped(provider ?? 'No provider')} <span>${escaped(region ?? '')}</span>`;
    const tiles = group.map((cluster) => tileHtml(cluster, column++));
    return `<section><h3>${heading}</h3><div class="tiles">${tiles.join('')}</div></section>`;
  });
  return groups.join('\n');
}

function tileHtml(cluster: ClusterSummary, column: number): string {
  const { name, load, objects, replicas, remedyActions, taints, notReadyReason } = cluster;
  const lines: Text[] = [
    clusterState(cluster),
    notReadyReason ?? '',
    remedyActions.includes(TRAFFIC_CONTROL) ? state('warn', 'Traffic blocked') : '',
    `${counted(objects, 'object')}, ${counted(replicas, 'replica')}`,
    ...taints.map(code),
  ];
  const tone = load === undefined || load < 0.85 ? '' : load > 1 ? 'bad' : 'warn';
  const bar = `<small class="load ${tone}"><progress value="${load}" aria-label="Load"></progress>${percent(load)}</small>`;
  const facts = lines.filter(Boolean).map((line) => `<small>${textHtml(line)}</small>`);
  return `<button class="cluster" value="${column}" aria-pressed="false"><strong>${escaped(name)}</strong>${facts.join('')}${load === undefined ? '' : bar}</button>`;
}

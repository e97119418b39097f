import { createHash } from 'node:crypto';
import { remembered } from '../lib/collections.ts';
import { yieldIfDue } from '../lib/yield.ts';
import type { CarriedDetails, PageSnapshot } from '../report/page/data.ts';
import { planSnapshot } from '../report/page/page.ts';
import { updatesBetween } from '../report/page/updates.ts';
import type { PlanView } from '../report/plan-document.ts';
import { type PageAssets, pageAssets } from './bundle.ts';

const hashOf = (text: string) => createHash('sha256').update(text).digest('base64');
const hashesOf = remembered(({ script, style }: PageAssets) => ({ script: hashOf(script), style: hashOf(style) }));

/** Names this version of the browser's code. */
export async function pageBuild(): Promise<string> {
  const { script, style } = hashesOf(await pageAssets());
  return hashOf(script + style);
}

/** With no `<`, nothing in it can end its element. */
const inert = (value: unknown) => JSON.stringify(value).replaceAll('<', '\\u003c');

/** One document with everything in it. With `details` it is a file, and may make no request. */
export async function pageHtml(snapshot: PageSnapshot, details?: CarriedDetails): Promise<string> {
  const assets = await pageAssets();
  const hashes = hashesOf(assets);
  // In the page rather than a header, so that it applies to a saved file too.
  const policy = [
    "default-src 'none'",
    `script-src 'sha256-${hashes.script}'`,
    `style-src 'sha256-${hashes.style}'`,
    ...(details ? [] : ["connect-src 'self'"]),
    'img-src data:',
    "base-uri 'none'",
    "form-action 'none'",
  ].join('; ');
  const title = details ? 'Plan' : 'Fleet';
  const updates: string[] = [];
  for (const update of updatesBetween(undefined, snapshot)) {
    updates.push(inert(update));
    await yieldIfDue();
  }
  const start = inert({ title, build: await pageBuild(), details }).replace(/}$/, () => `,"updates":[${updates}]}`);
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>${title} · Berth</title>
<style>${assets.style}</style>
<div id="app"></div>
<noscript><p>This page needs JavaScript. The commands berth status and berth plan show the same on a terminal.</p></noscript>
<script id="data" type="application/json">${start}</script>
<script>${assets.script}</script>
</html>
`;
}

/** `berth plan -o html`. */
export function planPage(view: PlanView): Promise<string> {
  const snapshot = planSnapshot(view);
  return pageHtml(snapshot, snapshot.details);
}

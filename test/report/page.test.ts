import { once } from 'node:events';
import http from 'node:http';
import { pathToFileURL } from 'node:url';
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { fleetPage } from '../../src/report/page/page.ts';
import type { Report } from '../../src/report/types.ts';
import { scratchFolder } from '../support/files.ts';
import { launchBrowser } from './browser.ts';
import { CLUSTERS, cluster, deployment, many, on, override, policy, reportOf, secret } from './fixtures.ts';

const MARKUP = '</script><img src=x onerror="document.title=1">';
const SICK = { health: 'Unhealthy', status: { replicas: 2, readyReplicas: 1 } };

function smallFleet() {
  const status = { resourceSummary: { allocatable: { cpu: '8', pods: '100' } } };
  const objects = [
    ...CLUSTERS,
    cluster('dogwood', { provider: MARKUP, region: MARKUP }, status),
    deployment('web', 8, { resources: { requests: { cpu: '1' } } }),
    deployment('api', 4),
    secret('db', { password: 'hunter22' }),
    override('Secret', 'ash', { plaintext: [{ path: '/stringData/extra', operator: 'add', value: 'swordfish' }] }),
    policy(),
    policy(on('ash', 'birch'), 'api'),
  ];
  const conditions = [{ type: 'Ready', status: 'False', reason: 'ClusterNotReachable' }];
  const live = {
    clusters: [cluster('birch', {}, { remedyActions: ['TrafficControl'] }), cluster('cedar', {}, { conditions })],
    bindings: [],
  };
  const copy = (name, place) => (name === 'api' && place === 'birch' ? { ...SICK, appliedMessage: MARKUP } : {});
  return reportOf(objects, { live, copy, problems: [{ severity: 'warning', file: MARKUP, message: MARKUP }] });
}

test('the page holds no Secret value', () => {
  const html = fleetPage(smallFleet());
  expect(html).toContain('shop/db');
  expect(html).not.toMatch(/hunter22|swordfish|aHVudGVyMjI/);
});

describe('in a browser', () => {
  let browser: Browser;
  let served: Report;
  const server = http.createServer((request, response) => {
    const { searchParams } = new URL(request.url, 'http://localhost');
    response.setHeader('content-type', 'text/html').end(fleetPage(served, searchParams));
  });
  beforeAll(async () => {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    browser = await launchBrowser();
  });
  afterAll(async () => {
    await browser?.close();
    server.close();
  });

  async function open(how, report, options = {}, within = browser) {
    served = report;
    const url =
      how === 'served'
        ? `http://127.0.0.1:${server.address().port}/`
        : pathToFileURL(`${scratchFolder({ 'fleet.html': fleetPage(report) })}/fleet.html`).href;
    const page = await within.newPage(options);
    const [requests, errors] = [[], []];
    page.on('request', (request) => requests.push(request.url().replace(url, '/')));
    page.on('pageerror', (error) => errors.push(error.message));
    page.on('console', (message) => errors.push(message.text()));
    // Firefox tells a driver nothing of what the page's security policy blocks.
    await page.addInitScript(
      "addEventListener('securitypolicyviolation', (event) => console.error('Blocked by ' + event.violatedDirective))",
    );
    await page.goto(url);
    return { page, requests, errors, titles: () => page.locator('.row .title').allTextContents() };
  }
  const rowOf = (page, title) => page.locator('.row', { has: page.getByText(title, { exact: true }) });

  test.each(['served', 'saved'])(
    'a %s page explains a click, keeps text as text and loads nothing else',
    async (how) => {
      const { page, requests, errors } = await open(how, smallFleet());
      await rowOf(page, 'shop/api').click();
      await page.getByRole('dialog').getByText('1 of 2').waitFor();
      const why = await page.getByRole('dialog').innerText();
      expect(why).toContain('PropagationPolicy shop/api');
      expect(why).toMatch(/cedar.*clusterNames/);
      expect(why).toContain(MARKUP);
      await page.getByRole('button', { name: 'Close' }).click();
      expect(await page.getByRole('dialog').count()).toBe(0);
      expect(await page.locator('img, form, a').count()).toBe(0);
      // Opening a file is no request.
      expect(requests).toEqual(how === 'served' ? ['/', expect.stringMatching(/^\/\?explain=shop/)] : []);
      expect(errors).toEqual([]);
    },
  );

  test('clusters are grouped by provider and region, with health, load and blocked traffic', async () => {
    const { page } = await open('saved', smallFleet());
    const groups = await page.locator('#clusters section').allInnerTexts();
    expect(groups.map((text) => text.split('\n')[0])).toEqual([`${MARKUP} ${MARKUP}`, 'aws eu', 'aws us', 'gcp eu']);
    expect(groups).toEqual(
      [/\d+%/, /ash/, /cedar\s+Not ready/, /birch\s+Traffic blocked/].map((text) => expect.stringMatching(text)),
    );
    const middleOf = async (locator) => locator.boundingBox().then(({ x, width }) => Math.round(x + width / 2));
    const sick = rowOf(page, 'shop/api').locator('.cell.bad');
    expect(await sick.innerText()).toBe('2');
    expect(await middleOf(sick)).toBe(await middleOf(page.getByRole('columnheader', { name: 'birch' })));
  });

  test('search, the state and a cluster each narrow the grid', async () => {
    const { page, titles } = await open('saved', smallFleet());
    await page.keyboard.type('/DEPLOY dogwood');
    expect(await titles()).toEqual(['shop/web']);
    await page.getByRole('searchbox').fill('(*');
    expect(await page.getByText('Nothing matches.').isVisible()).toBe(true);
    await page.getByRole('searchbox').fill('deployment');
    await page.getByRole('combobox').selectOption('Unhealthy');
    expect(await titles()).toEqual(['shop/api']);
    await page.getByRole('combobox').selectOption('Any state');
    await page.getByRole('button', { name: /^dogwood/ }).click();
    expect(await titles()).toEqual(['shop/web']);
    await page.getByRole('button', { name: /^dogwood/ }).click();
    expect(await titles()).toEqual(['shop/api', 'shop/web']);
  });

  test('it follows the colour scheme, and fits a phone', async () => {
    const { page } = await open('saved', smallFleet(), { viewport: { width: 375, height: 700 } });
    const dark = await launchBrowser('dark');
    onTestFinished(() => dark.close());
    const background = async (of) =>
      Number((await of.evaluate('getComputedStyle(document.body).backgroundColor')).match(/\d+/)[0]);
    expect(await background(page)).toBeGreaterThan(200);
    expect(await background((await open('saved', smallFleet(), {}, dark)).page)).toBeLessThan(50);
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(375);
  });

  test('10,000 rows are all in reach while few are drawn', async () => {
    const clusters = many(20, (_name, index) => cluster(`c${index}`));
    const report = reportOf([...clusters, ...many(10_000, (name) => deployment(name, 2)), policy()]);
    const { page, titles, errors } = await open('served', report);
    expect(await page.getByRole('status').innerText()).toMatch(/^10,00\d objects$/);
    await page.getByRole('grid').press('End');
    expect((await titles()).at(-1)).toBe('shop/app-9999');
    expect((await titles()).length).toBeLessThan(100);
    await page.keyboard.press('Enter');
    await page.getByRole('dialog').getByText('shop/all').first().waitFor();
    await page.keyboard.press('Escape');
    await page.getByRole('searchbox').fill('app-4242');
    expect(await titles()).toEqual(['shop/app-4242']);
    expect(errors).toEqual([]);
  });
});

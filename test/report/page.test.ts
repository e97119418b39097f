import fs from 'node:fs';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { Redactor } from '../../src/lib/redact.ts';
import { planPage } from '../../src/web/html.ts';
import { startDaemon } from '../e2e/daemon.ts';
import { scratchFolder, scratchRepository } from '../support/files.ts';
import { launchBrowser } from './browser.ts';
import { CLUSTERS, deployment, policy, reportOf } from './fixtures.ts';
import { heldFleet, largeFleet, longName, MARKUP, rollout, smallFleet, wideFleet } from './page-fleets.ts';
import { servePage } from './page-server.ts';

const DESKTOP = { width: 1280, height: 800 };
const PHONE = { width: 390, height: 800 };
const SMALL = smallFleet();
const fleetOf = (...objects) => reportOf([...CLUSTERS, policy(), ...objects]);

let browser;
/** One tab serves every test, since a new one takes a second. */
let page;
let [requests, errors] = [[], []];
beforeAll(async () => {
  browser = await launchBrowser();
  page = await browser.newPage();
  page.on('request', (request) => requests.push(request.url()));
  page.on('pageerror', (error) => errors.push(error.message));
  // Firefox tells a driver nothing of what the page's security policy blocks.
  page.on('console', (message) => message.text().startsWith('Blocked') && errors.push(message.text()));
  await page.addInitScript(
    "addEventListener('securitypolicyviolation', (event) => console.error('Blocked by ' + event.violatedDirective))",
  );
});
afterAll(() => browser?.close());

async function visit(url, viewport = DESKTOP) {
  await page.setViewportSize(viewport);
  [requests, errors] = [[], []];
  await page.goto(url);
  onTestFinished(() => expect(errors).toEqual([]));
}

async function open(report, { link = '', viewport = DESKTOP, ...rest } = {}) {
  const server = await servePage(report, rest);
  await visit(server.url + link, viewport);
  return server;
}

/** The address of a file in a folder that has the page of a plan. */
async function saved(name, files = {}) {
  const view = { plan: SMALL.plan, problems: SMALL.problems, redactor: new Redactor(), estimated: new Set() };
  return pathToFileURL(`${scratchFolder({ ...files, 'plan.html': await planPage(view) })}/${name}`).href;
}

const eventually = (read) => expect.poll(read, { timeout: 30_000, interval: 20 });
// biome-ignore lint/performance/useDomNodeTextContent: What a reader sees is what counts.
const textOf = (selector) => page.evaluate((query) => document.querySelector(query)?.innerText ?? '', selector);
const shows = (selector) => eventually(() => textOf(selector));
const rows = () => page.$$eval('.row .name', (names) => names.map(({ title }) => title.replace('shop/', '')));
const rowOf = (title) => page.locator('.row', { has: page.locator(`[title="${title.replace(' ', ' shop/')}"]`) });
const tileOf = (name) => `.tile[href$="cluster=${name}"]`;
const link = () => new URL(page.url()).hash;
/** The elements that match, and whose text does not fit. */
const cutOff = (selector) =>
  page.$$eval(selector, (all) =>
    all
      .filter((one) => one.scrollWidth > one.clientWidth + 1 || one.scrollHeight > one.clientHeight + 1)
      .map(({ textContent }) => textContent),
  );

describe('live', () => {
  test('it follows a real daemon through a push, the loss of Git and its own end', async () => {
    const files = (...objects) => ({ 'fleet.yaml': [...CLUSTERS, policy(), ...objects] });
    const repo = scratchRepository(files(deployment('web')));
    const daemon = startDaemon(['--repo', repo.bare, '--deliver', 'git', '--interval', '300ms']);
    onTestFinished(daemon.kill);
    await daemon.says('delivered');
    await visit(await daemon.url());
    await shows('.connection').toBe('Live');
    const revision = repo.push(files(deployment('web'), deployment('api')));
    await eventually(rows).toEqual(['Deployment api', 'Deployment web']);
    await shows('.findings').toBe('Everything is placed');
    await page.getByRole('link', { name: 'Timeline' }).click();
    await shows('.timeline').toContain('Place Deployment shop/api');
    await shows('.timeline').toContain(`Commit ${revision.slice(0, 8)} is in force`);
    await page.getByRole('link', { name: 'Overview' }).click();
    expect(await (await daemon.get('/api/status')).json()).toMatchObject({ revision, git: { head: revision } });

    fs.renameSync(repo.bare, `${repo.bare}-away`);
    await shows('.findings').toBe('Git is out of reach');
    await page.reload();
    await shows('.findings').toBe('Git is out of reach');
    expect(await textOf('main')).toContain('Newer commits may be waiting');
    fs.renameSync(`${repo.bare}-away`, repo.bare);
    await shows('.findings').toBe('Everything is placed');

    expect((await daemon.stop()).status).toBe(0);
    await shows('[role=alert]').toContain('The connection to the daemon is lost');
  });

  test('it says when it has lost the daemon, and catches up when that is back', async () => {
    const server = await open(fleetOf(deployment('web'), deployment('api')));
    await shows('.connection').toBe('Live');
    server.stop();
    await shows('[role=alert]').toMatch(/is lost\. This is how things stood at .*\d/);
    expect(await textOf('body')).not.toContain('Everything is delivered');
    await eventually(() => page.title()).toBe('Not live · Berth');

    server.show('This replica stands by.');
    await server.start();
    await shows('[role=alert]').toContain('This replica stands by.');
    server.show(fleetOf(deployment('web')));
    await shows('.connection').toBe('Live');
    expect([await rows(), await textOf('[role=alert]')]).toEqual([['Deployment web'], '']);
  });

  test('a connection that goes silent counts as lost', async () => {
    const server = await open(SMALL);
    await shows('.connection').toBe('Live');
    // The page's patience now ends long before the next heartbeat.
    await page.evaluate('{ const real = setTimeout; setTimeout = (call, ms) => real(call, ms > 10_000 ? 50 : ms); }');
    server.show(SMALL);
    await shows('[role=alert]').toContain('The connection to the daemon is lost');
  });

  test('an update reaches open details, and leaves the search and the cursor alone', async () => {
    const server = await open(fleetOf(deployment('web')), { link: '#view=objects&q=deploy' });
    await page.getByRole('grid').press('Enter');
    await shows('dialog').toContain('app:1');
    server.show(fleetOf(deployment('api'), deployment('web', 6, { image: 'app:2' })));
    await shows('dialog').toContain('app:2');
    await page.keyboard.press('Escape');
    await eventually(link).toBe('#view=objects&q=deploy');
    expect(await textOf('.row[aria-selected=true] .title')).toBe('web');
  });
});

test.each(['served', 'saved'])('a %s page explains a click, keeps text as text and loads nothing else', async (how) => {
  const { url } = await servePage(SMALL);
  await visit(how === 'served' ? url : await saved('plan.html'));
  expect(await textOf('main')).toContain(MARKUP);
  await rowOf('Deployment api').click();
  await shows('dialog').toMatch(/PropagationPolicy shop\/api.*cedar.*clusterNames/s);
  if (how === 'served') expect(await textOf('dialog')).toContain(MARKUP);
  expect(await page.locator('img, form, a:not([href^="#"])').count()).toBe(0);
  await page.getByRole('button', { name: 'Close' }).click();
  await eventually(() => page.getByRole('dialog').count()).toBe(0);
  // Opening a file is no request.
  const paths = new Set(requests.map((request) => request.replace(url, '/').replace(/=.*/, '')));
  expect([...paths].sort()).toEqual(how === 'served' ? ['/', '/api/events', '/api/explain?object'] : []);
});

test('every view, filter and object is a link, and Back undoes each', async () => {
  await open(SMALL);
  await page.click(tileOf('birch'));
  await page.getByRole('combobox', { name: 'state' }).selectOption('Unhealthy');
  await page.getByRole('searchbox').fill('deploy');
  await rowOf('Deployment api').locator('a').click();
  expect(link()).toBe('#view=objects&q=deploy&state=Unhealthy&cluster=birch&object=shop/api/Deployment/apps');
  await page.reload();
  await shows('dialog').toMatch(/^Close\s+Deployment shop\/api.*1 of 2/s);
  expect(await rows()).toEqual(['Deployment api']);
  await page.evaluate('history.go(-2)');
  await eventually(link).toBe('#view=objects&cluster=birch');
  await eventually(rows).toContain('Secret db');
  expect(await page.getByRole('dialog').count()).toBe(0);

  await page.getByRole('link', { name: 'Overview' }).click();
  await page.getByRole('row', { name: 'ConfigMap shop/api' }).getByRole('link', { name: 'shop/api' }).click();
  await shows('#subject').toBe('ConfigMap shop/api');
  await page.evaluate("location.hash = 'view=nonsense&object=__proto__'");
  await shows('#subject').toBe('No such object');
});

test('the keyboard alone reaches any of 10,000 rows, while few are drawn', async () => {
  await open(largeFleet(10_000));
  await shows('output').toBe('10,000 objects');
  await page.keyboard.press('2');
  await shows('[aria-current]').toBe('Objects');
  await page.keyboard.type('/app-');
  for (const key of ['ArrowDown', 'End', 'ArrowUp']) await page.keyboard.press(key);
  await shows('.row[aria-selected=true] .title').toBe('app-9996');
  expect((await rows()).length).toBeLessThan(50);
  await page.keyboard.press('Enter');
  await shows('dialog').toMatch(/shop\/app-9996.*On the clusters/s);
  await page.keyboard.press('Escape');
  await eventually(link).toBe('#view=objects&q=app-');
  await page.keyboard.press('Home');
  await shows('.row[aria-selected=true] .title').toBe('app-0');
});

describe('it tells the truth', () => {
  test('of a pause, a failed copy, a small cluster and a halted rollout', async () => {
    const pauses = [{ cluster: 'ash', by: 'ops', since: '2030-01-01T00:00:00Z' }];
    const rollouts = [rollout('careful', 'Halted', ['Failed', 'Pending'], MARKUP)];
    await open({ ...SMALL, pauses, rollouts });
    expect(await textOf(tileOf('ash'))).toMatch(/^ash\s+Paused\s+\d+ objects/);
    expect(await textOf(tileOf('cedar'))).toMatch(/Not ready.*ClusterNotReachable/s);
    expect(await textOf(tileOf('birch'))).toMatch(/Traffic blocked.*2 objects failing/s);
    expect(await page.locator('.command code').allInnerTexts()).toEqual([
      'berth resume ash',
      'berth rollout retry shop/careful --push',
    ]);
    expect(await textOf('.stages')).toMatch(/canary\s+Failed\s+1 of 1.*● ash.*rest\s+Pending\s+0 of 2.*○ birch/s);
    const copyOn = (name) => rowOf('ConfigMap api').getByRole('gridcell', { name });
    expect([await copyOn('birch: failing').innerText(), await copyOn('ash: healthy').innerText()]).toEqual(['!', '✓']);
    await rowOf('Deployment web').click();
    await shows('dialog').toMatch(/elm\s+has no room for a replica/);
  });

  test('during a hold', async () => {
    const report = heldFleet();
    await open(report);
    expect(await textOf('.command code')).toBe(`berth approve ${report.holds[0].id}`);
    expect(await textOf(tileOf('ash'))).toMatch(/23 objects, 46 replicas\s+12 objects held/);
    await page.click(tileOf('ash'));
    await shows('output').toBe('23 of 23 objects on ash');
    expect(await textOf('main')).not.toContain('Leaving');
    await page.getByRole('combobox', { name: 'state' }).selectOption('Held');
    await shows('output').toBe('12 of 23 objects on ash');
  });
});

describe('it can be read', () => {
  test('a search finds clusters, providers, kind/name and what has no policy', async () => {
    await open(SMALL, { link: '#view=objects' });
    const onBirch = ['ConfigMap api', 'Deployment api', 'Secret db'];
    for (const [words, found] of Object.entries({
      BIR: onBirch,
      gcp: onBirch,
      'deployment/api': ['Deployment api'],
      'cm/api': ['ConfigMap api'],
      'deployments.apps/shop/web': ['Deployment web'],
      'secret aws': ['Secret db'],
      '(*': [],
      forgotten: ['CronJob forgotten'],
    })) {
      await page.getByRole('searchbox').fill(words);
      expect([words, await rows()]).toEqual([words, found]);
    }
    await page.click('.row');
    await shows('dialog').toContain('No policy selects it');
    // It runs nothing, and is found all the same.
    await page.evaluate("location.hash = 'view=objects&q=cedar'");
    await shows('.tile').toMatch(/^cedar\s+Not ready/);
  });

  test('on a phone', async () => {
    await open(wideFleet(), { viewport: PHONE });
    await page.click(tileOf(longName(7)));
    const head = page.getByRole('columnheader', { name: longName(7) });
    const [name, column] = [await page.locator('.head .name').boundingBox(), await head.boundingBox()];
    expect(column.x).toBeCloseTo(name.x + name.width, 0);
    expect(column.x + column.width).toBeLessThan(PHONE.width);
    expect(await page.locator('.row .kind:visible').allInnerTexts()).toEqual(['ConfigMap · shop', 'Deployment · shop']);
    expect(await cutOff('html, .kind, .title')).toEqual([]);
    await rowOf('Deployment web').locator('a').click();
    await shows('dialog').toContain('Not placed on');
    const heights = await page.$$eval('dialog code', (all) => all.map((one) => one.getBoundingClientRect().height));
    expect(Math.max(...heights)).toBeLessThan(24);
    expect(await cutOff('dialog > div, dialog .panel')).toEqual([]);
  });

  test('on 60 clusters', async () => {
    await open(wideFleet(), { link: `#view=objects&cluster=${longName(40)}` });
    expect(await page.locator('.column').count()).toBe(60);
    expect(await cutOff('.column, .column a')).toEqual([]);
    const backgrounds = await page.$$eval('.column', (all) => all.map((one) => getComputedStyle(one).backgroundColor));
    expect(backgrounds.filter((colour) => colour === backgrounds[0])).toHaveLength(1);
    expect(await page.locator('.column[aria-selected=true]').allInnerTexts()).toEqual([longName(40)]);
    await page.evaluate("location.hash = 'object=shop/web/Deployment/apps'");
    const more = page.getByRole('button', { name: 'and 38 more' });
    await more.waitFor();
    expect(await textOf('dialog')).not.toContain(longName(59));
    await more.click();
    await shows('dialog').toContain(longName(59));

    await open(wideFleet({ copy: () => ({ health: 'Unhealthy' }) }));
    await page.getByRole('button', { name: 'and 48 more' }).click();
    await shows('table').toContain(`${longName(59)} fewer: not healthy`);
  });

  test('in the dark', async () => {
    // A frame prefers the scheme that its element has, which spares a second browser.
    const frames = ['light', 'dark'].map(
      (scheme) => `<iframe style="color-scheme: ${scheme}" src="plan.html"></iframe>`,
    );
    await visit(await saved('both.html', { 'both.html': `<!doctype html>${frames.join('')}` }));
    const brightness = async (frame) =>
      Number((await frame.evaluate('getComputedStyle(document.body).backgroundColor')).match(/\d+/)[0]);
    const [light, dark] = await Promise.all(page.mainFrame().childFrames().map(brightness));
    expect(light).toBeGreaterThan(200);
    expect(dark).toBeLessThan(50);
  });
});

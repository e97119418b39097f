import { createHmac } from 'node:crypto';
import path from 'node:path';
import { pino } from 'pino';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Store } from '../../src/git/store.ts';
import { Redactor } from '../../src/lib/redact.ts';
import { bodyFor } from '../../src/notify/formats.ts';
import { noticesFor } from '../../src/notify/notices.ts';
import { Notifier } from '../../src/notify/notifier.ts';
import { readReceivers } from '../../src/notify/receivers.ts';
import { eventsBetween } from '../../src/report/events/events.ts';
import { StatusBranch } from '../../src/state/status-branch.ts';
import { CLUSTERS, cluster, deployment, many, NOW, on, policy, reportOf, secret } from '../report/fixtures.ts';
import { runtimeOf } from '../support/clock.ts';
import { scratchFolder, scratchRepository } from '../support/files.ts';
import { SECRET, standInReceivers, TOKEN } from './stand-in.ts';

const soon = (probe) => expect.poll(probe, { timeout: 30_000, interval: 20 });
const FLEET = [...CLUSTERS, deployment('web'), policy()];
const refusing = (letter, message = 'It is wrong.') =>
  reportOf(FLEET, { refused: letter.repeat(40), problems: [{ severity: 'error', file: 'web.yaml', message }] });
const NOTHING = { clusters: [], bindings: [] };
const told = (after, audience = {}, redactor = new Redactor()) =>
  noticesFor(audience, eventsBetween(NOTHING, { ...NOTHING, ...after }), NOW, redactor);

/** One leader's part in it, on a real repository. */
async function leader({ bare }, file, parts = {}) {
  const lines = [];
  const runtime = runtimeOf({ log: pino({ level: 'debug' }, { write: (line) => lines.push(line) }), ...parts });
  const receivers = await readReceivers(file, runtime.redactor);
  const notifier = new Notifier(runtime, receivers, () => parts.save?.() ?? branch.saveOutbox());
  const branch = new StatusBranch(await Store.open(scratchFolder(), { url: bare }), 'status', runtime, notifier);
  onTestFinished(() => notifier.stop());
  await branch.read();
  return { notifier, branch, lines, publish: (report) => branch.publish(() => report) };
}
const newRepository = () => scratchRepository({ 'README.md': 'Fleet' });
const unsent = (repo, name) => JSON.parse(repo.remote('show', 'status:outbox.json'))[name].unsent;

describe('sending', () => {
  test('a cause is told once, though the report flaps and the leader changes', async () => {
    const [repo, { file, got }] = [newRepository(), await standInReceivers({ hook: { type: 'webhook' } })];
    const first = await leader(repo, file);
    await first.publish(refusing('a'));
    await first.notifier.finish(30_000);
    expect(unsent(repo, 'hook')).toEqual([]);
    const second = await leader(repo, file);
    for (const report of [reportOf(FLEET), refusing('a'), refusing('b')]) await second.publish(report);
    await soon(() => got('hook').map(({ data }) => data.title)).toEqual([
      'Commit aaaaaaaa is refused',
      'Commit bbbbbbbb is refused',
    ]);
  });

  test('a crash loses nothing, and repeats only what it had no time to note, under the same id', async () => {
    let isUp = false;
    const repo = newRepository();
    const { file, got, requests } = await standInReceivers({ hook: { type: 'webhook' } }, () => [isUp ? 204 : 503]);
    const first = await leader(repo, file);
    await first.publish(refusing('a'));
    await soon(() => requests.length).toBeGreaterThan(0);
    await first.notifier.stop();
    isUp = true;
    const second = await leader(repo, file, { save: async () => {} });
    await soon(() => got('hook').length).toBe(1);
    await second.notifier.stop();
    await leader(repo, file);
    await soon(() => unsent(repo, 'hook')).toEqual([]);
    expect(got('hook')).toEqual([got('hook')[0], got('hook')[0]]);
    expect(new Set(requests.map(({ headers }) => headers['webhook-id'])).size).toBe(1);
  });

  test('under --deliver git, a failover is stored with the record, and its report does not repeat it', async () => {
    const { file, got } = await standInReceivers({ hook: { type: 'webhook', events: ['failover'] } });
    const { publish, branch, notifier } = await leader(newRepository(), file);
    const apps = [...many(12, (name) => deployment(name)), policy()];
    const start = reportOf([...CLUSTERS, ...apps]);
    const down = cluster('cedar', { taints: [{ key: 'down', effect: 'NoExecute' }] });
    const next = reportOf([...CLUSTERS.slice(0, 2), down, ...apps], { live: start.live });
    await publish(start);
    await branch.record(next.live, next.state);
    await soon(() => got('hook').length).toBe(1);
    await publish(next);
    await notifier.finish(30_000);
    expect(got('hook')).toMatchObject([{ type: 'failover', data: { title: 'Failover of 12 objects from cedar' } }]);
    expect(got('hook')[0].data.lines.at(-1)).toBe('and 2 more');
  });

  test('a receiver that hangs, fails or refuses delays no report and no other, and no address is logged', async () => {
    let tries = 0;
    const answers = {
      hangs: () => undefined,
      busy: () => (++tries < 3 ? [429, { 'retry-after': '0' }] : [200]),
      strict: ({ body }) => [body.includes('aaaaaaaa') ? 400 : 202],
    };
    const entries = { hangs: { type: 'slack' }, busy: { type: 'slack' }, strict: { type: 'teams' } };
    const { file, got, requests } = await standInReceivers(entries, (request) => answers[request.name](request));
    const repo = newRepository();
    const { publish, lines } = await leader(repo, file);
    await publish(refusing('a'));
    await publish(refusing('b'));
    await soon(() => got('busy').map(({ text }) => text[7])).toEqual(['a', 'b']);
    await soon(() => requests.filter(({ name }) => name === 'strict').map(({ status }) => status)).toEqual([400, 202]);
    expect(unsent(repo, 'hangs').length).toBe(2);
    expect(lines.join()).toMatch(/notification given up/);
    expect(lines.join() + repo.remote('log', '-p', 'status')).not.toMatch(new RegExp(`${TOKEN}|127\\.0\\.0\\.1`));
  });

  test('a webhook is signed as Standard Webhooks says', async () => {
    const { file, requests } = await standInReceivers({ hook: { type: 'webhook' } });
    await (await leader(newRepository(), file)).publish(refusing('a'));
    await soon(() => requests.length).toBe(1);
    const [{ headers, body, json }] = requests;
    const signed = `${headers['webhook-id']}.${headers['webhook-timestamp']}.${body}`;
    const signature = createHmac('sha256', Buffer.from(SECRET.slice(6), 'base64')).update(signed);
    expect(headers['webhook-signature']).toBe(`v1,${signature.digest('base64')}`);
    expect(headers['webhook-timestamp']).toMatch(/^\d{10}$/);
    expect(json).toMatchObject({
      type: 'refused',
      data: { id: headers['webhook-id'], lines: ['web.yaml It is wrong.'] },
    });
  });
});

describe('what is said', () => {
  const errors = (message, count = 1) => ({
    refused: 'a'.repeat(40),
    problems: many(count, () => ({ severity: 'error', message })),
  });

  test("users' text mentions nobody and links nowhere", () => {
    const [notice] = told(
      errors('<!channel> @here <at>Ops</at> [a](https://example.com) example.org {{DATE(x)}} \u202e'),
    );
    const { blocks, mrkdwn } = JSON.parse(bodyFor('slack', notice));
    expect([mrkdwn, new Set(blocks.map(({ text }) => text.type))]).toEqual([false, new Set(['plain_text'])]);
    expect(bodyFor('slack', notice)).not.toMatch(/[<>]/);
    const { type, attachments } = JSON.parse(bodyFor('teams', notice));
    expect([type, attachments[0].contentType]).toEqual(['message', 'application/vnd.microsoft.card.adaptive']);
    expect(new Set(attachments[0].content.body.map((block) => block.type))).toEqual(new Set(['RichTextBlock']));
    for (const chat of ['slack', 'teams'])
      expect(bodyFor(chat, notice)).not.toMatch(/@here|<at>|https:\/\/|example\.(com|org)|\{\{D|\u202e/);
  });

  test.each(['&', '<a', '😀', '\u0001', '.a'])('the longest message of %j is within both limits', (character) => {
    const [notice] = told(errors(character.repeat(5000), 200));
    for (const { text } of JSON.parse(bodyFor('slack', notice)).blocks) expect(text.text.length).toBeLessThan(3000);
    expect(Buffer.byteLength(bodyFor('teams', notice))).toBeLessThan(28_000);
  });

  test("no Secret's value", () => {
    const redactor = new Redactor();
    redactor.learnFrom(secret('login', { password: 'correct-horse' }));
    expect(told(errors('It says correct-horse.'), {}, redactor)[0].lines).toEqual(['It says [redacted].']);
  });

  test("a tenant's channel hears nothing of others", () => {
    const tenant = (name) => ({ name, revision: '', refused: name.repeat(10), namespaces: [`${name}-*`] });
    const items = ['Deployment shop-eu/web on ash', 'Deployment blog-eu/blog on ash', 'ClusterRole blog on ash'];
    const fleet = {
      ...errors('The blog is wrong.'),
      sources: [tenant('shop'), tenant('blog')],
      holds: [{ id: '12345678', reason: 'It removes the blog.', items }],
    };
    fleet.problems.push(...['shop', 'blog'].map((source) => ({ severity: 'error', source, message: `In ${source}.` })));
    const own = told(fleet, { namespaces: ['shop-*'] });
    expect(own.map(({ lines }) => lines)).toEqual([['In shop.'], [items[0]]]);
    expect(JSON.stringify(own)).not.toMatch(/blog/);
    expect(told(fleet).map(({ type }) => type)).toEqual(['refused', 'refused', 'refused', 'hold']);
    expect(told(fleet, { events: ['hold'] })).toMatchObject([
      { lines: ['It removes the blog.', ...items], command: 'berth approve 12345678' },
    ]);
  });

  test('objects that cannot be placed for one reason are one message', () => {
    const { live } = reportOf([...CLUSTERS, deployment('a'), deployment('b'), policy(on('oak'))]);
    expect(told(live)).toMatchObject([
      { title: '2 objects are unschedulable', resources: [{ name: 'a' }, { name: 'b' }] },
    ]);
  });
});

test.each([
  ['type: slack', /has to be a list/],
  ['- [', /is not YAML/],
  ['- {type: irc, urlFile: url}', /item 1 needs type to be one of slack, teams, webhook/],
  [`- {type: slack, urlFile: url, url: "https://chat.invalid/${TOKEN}"}`, /the unknown field url/],
  [`- {type: slack, urlFile: "https://chat.invalid/${TOKEN}"}`, /has an address as its urlFile/],
  ['- {type: slack, urlFile: gone}', /its urlFile cannot be read \(ENOENT\)/],
  ['- {type: slack, urlFile: word}', /does not hold one HTTP address/],
  ['- {type: slack, urlFile: url, events: [holds]}', /needs events to be a list of some of refused, hold/],
  ['- {type: slack, urlFile: url, namespaces: []}', /needs namespaces to be a list/],
  ['- {type: webhook, urlFile: url}', /needs a secretFile/],
  ['- {type: webhook, urlFile: url, secretFile: word}', /24 bytes or more in base64/],
  ['[{type: slack, urlFile: url}, {type: slack, urlFile: url}]', /item 2 repeats/],
])('--notify refuses %s', async (list, message) => {
  const folder = scratchFolder({ list, url: `https://chat.invalid/${TOKEN}`, word: TOKEN });
  const error = await readReceivers(path.join(folder, 'list'), new Redactor()).catch((thrown) => thrown);
  expect(error.message).toMatch(message);
  expect(error.message).not.toContain(TOKEN);
});

import { createHmac } from 'node:crypto';
import type { Notice } from '../report/outbox.ts';
import { shortRevision } from '../report/words.ts';
import type { NoticeReceiver } from './receivers.ts';

/** A word joiner cannot be seen, and keeps a chat from taking text for an address, a mention or a date function. */
const inChat = (text: string): string => text.replace(/[@#<](?=[\w!@#/])|[.:](?=[a-z/])|\{(?=\{)/gi, '$&\u2060');

const forSlack = (text: string): string =>
  text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

/** People copy the command, so it stays as it is. Berth writes it, from an id or names that Kubernetes would take. */
function linesOf({ lines, command, revision }: Notice): string[] {
  return [
    ...lines.map(inChat),
    ...(command ? [command] : []),
    ...(revision ? [`Commit ${shortRevision(revision)}`] : []),
  ];
}

/** `text` is only what a phone's notification shows. */
function slackBody(notice: Notice): object {
  const title = inChat(notice.title);
  const section = (text: string) => ({
    type: 'section',
    text: { type: 'plain_text', text: forSlack(text), emoji: false },
  });
  return {
    text: forSlack(title),
    mrkdwn: false,
    unfurl_links: false,
    unfurl_media: false,
    blocks: [title, ...linesOf(notice)].map(section),
  };
}

/** A TextBlock would read its text as Markdown, and a TextRun does not. */
function teamsBody(notice: Notice): object {
  const block = (text: string, style = {}) => ({
    type: 'RichTextBlock',
    inlines: [{ type: 'TextRun', text, ...style }],
  });
  const content = {
    $schema: 'http://adaptivecards.io/schemas/adaptive-card.json',
    type: 'AdaptiveCard',
    version: '1.2',
    body: [block(inChat(notice.title), { weight: 'Bolder' }), ...linesOf(notice).map((line) => block(line))],
  };
  return {
    type: 'message',
    attachments: [{ contentType: 'application/vnd.microsoft.card.adaptive', contentUrl: null, content }],
  };
}

function webhookBody({ type, time, ...data }: Notice): object {
  return { type, timestamp: time, data };
}

const BODIES: Record<NoticeReceiver['type'], (notice: Notice) => object> = {
  slack: slackBody,
  teams: teamsBody,
  webhook: webhookBody,
};

export const bodyFor = (type: NoticeReceiver['type'], notice: Notice): string => JSON.stringify(BODIES[type](notice));

/** As Standard Webhooks has it. The time is that of this attempt, and the id is the same on each. */
export function signatureHeaders(key: Buffer, id: string, now: number, body: string): Record<string, string> {
  const seconds = String(Math.floor(now / 1000));
  const signature = createHmac('sha256', key).update(`${id}.${seconds}.${body}`).digest('base64');
  return { 'webhook-id': id, 'webhook-timestamp': seconds, 'webhook-signature': `v1,${signature}` };
}

import { createHash, createHmac, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { valueAt } from '../api/object.ts';
import { type MergeGroup, mergeGroupOf } from './merge-group.ts';
import type { ForgeKind } from './types.ts';

/** All that is taken from a payload. It names no address, and the forge is asked about the pull request afresh. */
export type ForgeEvent = ForgeAction & {
  /** Such as `acme/fleet`. It only chooses among the repositories that are followed. */
  project?: string;
};

type ForgeAction =
  | { type: 'push'; ref: unknown }
  | { type: 'pull'; pull: number }
  | { type: 'group'; group: MergeGroup }
  | { type: 'other' };

const OLDEST_SIGNATURE_S = 300;
const CHANGING_ACTIONS = new Set<unknown>(['opened', 'reopened', 'synchronize', 'synchronized', 'open', 'reopen']);

/** Gitea sends GitHub's headers too, so it comes first. */
const EVENT_HEADERS = new Map<ForgeKind, string>([
  ['gitea', 'x-gitea-event'],
  ['gitlab', 'x-gitlab-event'],
  ['github', 'x-github-event'],
]);

export function senderOf(headers: IncomingHttpHeaders): ForgeKind | undefined {
  return [...EVENT_HEADERS].find(([, name]) => headers[name])?.[0];
}

export function isAuthentic(kind: ForgeKind, headers: IncomingHttpHeaders, body: Buffer, secret: string): boolean {
  const hmac = (signed: Buffer | string) => createHmac('sha256', secret).update(signed).digest('hex');
  if (kind === 'github') return isEqual(headers['x-hub-signature-256'], `sha256=${hmac(body)}`);
  // Of a form, Gitea signs only the payload field.
  if (kind === 'gitea') return isEqual(headers['x-gitea-signature'], hmac(payloadOf(headers, body)));
  return isEqual(headers['x-gitlab-token'], secret) || hasStandardSignature(headers, body, secret);
}

function hasStandardSignature(headers: IncomingHttpHeaders, body: Buffer, secret: string): boolean {
  const key = Buffer.from(/^whsec_(.+)$/.exec(secret)?.[1] ?? '', 'base64');
  const sent = headers['webhook-timestamp'];
  if (key.length === 0 || !(Math.abs(Date.now() / 1000 - Number(sent)) <= OLDEST_SIGNATURE_S)) return false;
  const signature = createHmac('sha256', key).update(`${headers['webhook-id']}.${sent}.`).update(body).digest('base64');
  return String(headers['webhook-signature'])
    .split(' ')
    .some((given) => isEqual(given, `v1,${signature}`));
}

/** In constant time. Hashing first hides the expected length too. */
function isEqual(given: string | string[] | undefined, expected: string): boolean {
  const hash = (text: string) => createHash('sha256').update(text).digest();
  return typeof given === 'string' && timingSafeEqual(hash(given), hash(expected));
}

function payloadOf(headers: IncomingHttpHeaders, body: Buffer): Buffer | string {
  const form = headers['content-type']?.startsWith('application/x-www-form-urlencoded');
  return (form && new URLSearchParams(body.toString()).get('payload')) || body;
}

/** Throws a SyntaxError when the payload is not JSON. */
export function eventOf(kind: ForgeKind, headers: IncomingHttpHeaders, body: Buffer): ForgeEvent {
  const payload: unknown = JSON.parse(payloadOf(headers, body).toString());
  const project = valueAt(
    payload,
    kind === 'gitlab' ? ['project', 'path_with_namespace'] : ['repository', 'full_name'],
  );
  const action = actionOf(headers[EVENT_HEADERS.get(kind) ?? ''], payload);
  return typeof project === 'string' ? { ...action, project } : action;
}

function actionOf(event: unknown, payload: unknown): ForgeAction {
  const field = (...path: string[]) => valueAt(payload, path);
  switch (event) {
    case 'push':
    case 'Push Hook':
      return { type: 'push', ref: field('ref') };
    case 'pull_request':
      return pullEvent(field('number'), field('action'), field('changes', 'base') ?? field('changes', 'ref'));
    case 'Merge Request Hook': {
      const moved = field('object_attributes', 'oldrev') ?? field('changes', 'target_branch');
      return pullEvent(field('object_attributes', 'iid'), field('object_attributes', 'action'), moved);
    }
    case 'merge_group': {
      const group = mergeGroupOf(payload);
      return group ? { type: 'group', group } : { type: 'other' };
    }
    default:
      return { type: 'other' };
  }
}

/** An edit matters only when it moved the head or the base. */
function pullEvent(pull: unknown, action: unknown, moved: unknown): ForgeEvent {
  const matters = CHANGING_ACTIONS.has(action) || Boolean(moved);
  return matters && Number.isSafeInteger(pull) && Number(pull) > 0
    ? { type: 'pull', pull: Number(pull) }
    : { type: 'other' };
}

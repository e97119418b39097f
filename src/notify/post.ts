import type { Clock } from '../lib/clock.ts';
import { send } from '../lib/http.ts';
import { RetryError } from '../lib/retry.ts';
import type { Notice } from '../report/outbox.ts';
import { bodyFor, signatureHeaders } from './formats.ts';
import type { NoticeReceiver } from './receivers.ts';

const DEADLINE_MS = 15_000;
const LONGEST_WAIT_MS = 3_600_000;
/** These are about the message itself. A new address or secret can mend any other. */
const REFUSES_MESSAGE = [400, 413, 415, 422];

/** No error names the host or quotes the answer, since either may give the address away. */
export async function post(receiver: NoticeReceiver, notice: Notice, clock: Clock, signal: AbortSignal): Promise<void> {
  const [url, key] = await Promise.all([receiver.url(), receiver.key?.()]);
  const body = bodyFor(receiver.type, notice);
  const login = url.username && Buffer.from(decodeURIComponent(`${url.username}:${url.password}`)).toString('base64');
  const headers = {
    'content-type': 'application/json',
    'user-agent': 'berth',
    ...(login && { authorization: `Basic ${login}` }),
    ...(key && signatureHeaders(key, notice.id, clock.now(), body)),
  };
  const late = new AbortController();
  const cancel = clock.after(DEADLINE_MS, () => late.abort());
  const answer = await send(url, { method: 'POST', headers, body, signal: AbortSignal.any([signal, late.signal]) })
    .catch((error: NodeJS.ErrnoException) => {
      const cause = late.signal.aborted ? 'no answer in time' : (error.code ?? 'no connection');
      throw new Error(`It cannot be reached (${cause}).`);
    })
    .finally(cancel);
  answer.body.destroy();
  const { status } = answer;
  if (status >= 200 && status < 300) return;
  const after = answer.header('retry-after') ?? '';
  const waitMs = /^\d+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - clock.now() || 0;
  const retry = REFUSES_MESSAGE.includes(status) ? 'never' : undefined;
  throw new RetryError(retry, `It answered HTTP ${status}.`, Math.min(waitMs, LONGEST_WAIT_MS));
}

import querystring from 'node:querystring';
import { z } from 'zod';
import { networkReason } from '../git/transport.ts';
import type { Clock } from '../lib/clock.ts';
import { type HttpAnswer, send } from '../lib/http.ts';
import { hideAll, type Redactor } from '../lib/redact.ts';
import type { SecretSource } from '../preview/types.ts';
import type { Ask } from '../reconcile/checks.ts';

export interface PrometheusAccess {
  /** Of instant queries, with no credentials in it. */
  readonly endpoint: string;
  readonly login?: { readonly password: string; readonly encoded: string };
  readonly token?: SecretSource;
}

const DEADLINE_MS = 10_000;
const MOST_MIB = 4;
const LONGEST_MESSAGE = 240;

const replySchema = z.object({
  status: z.enum(['success', 'error']),
  error: z.string().nullish(),
  data: z
    .object({ resultType: z.string(), result: z.array(z.unknown()) })
    .nullish()
    .catch(undefined),
  warnings: z.array(z.string()).nullish(),
  /** VictoriaMetrics says this in place of a warning. */
  isPartial: z.boolean().nullish(),
});

/** Reads `--prometheus-url`. No error quotes it, since it may hold a password. */
export function prometheusAt(address: string, token: SecretSource | undefined, redactor: Redactor): PrometheusAccess {
  const url = /^https?:\/\//i.test(address) && URL.canParse(address) ? new URL(address) : undefined;
  // A password with a bare "/" would be taken for a port and a path.
  if (!url || `${url.pathname}${url.search}${url.hash}`.includes('@')) {
    throw new Error(
      '--prometheus-url has to be an address such as http://prometheus:9090. In a password, write / ? # as %2F %3F %23.',
    );
  }
  const [user, password] = [querystring.unescape(url.username), querystring.unescape(url.password)];
  const login =
    user || password ? { password, encoded: Buffer.from(`${user}:${password}`).toString('base64') } : undefined;
  if (login && token) throw new Error('Give Prometheus either a user in --prometheus-url or a token, not both.');
  for (const secret of [url.password, password, login?.encoded]) redactor.learn(secret);
  const prefix = url.pathname.replace(/(\/api\/v1(\/query)?)?\/*$/, '');
  return { endpoint: `${url.origin}${prefix}/api/v1/query${url.search}`, login, token };
}

/** Asks Prometheus, or whatever has its query API. */
export function askPrometheus({ endpoint, login, token }: PrometheusAccess, clock: Clock): Ask {
  return async (query, signal) => {
    const bearer = await token?.();
    if (token && !/^[!-~]+$/.test(bearer ?? ''))
      throw new Error('the token for Prometheus is empty or has a stray character');
    const authorization = login ? `Basic ${login.encoded}` : bearer && `Bearer ${bearer}`;
    const failure = (text: string) => {
      // A server may quote what it was sent.
      const line = hideAll(text, [login?.password ?? '', login?.encoded ?? '', bearer ?? '']).replace(
        /[\p{C}\s]+/gu,
        ' ',
      );
      return new Error(line.length > LONGEST_MESSAGE ? `${line.slice(0, LONGEST_MESSAGE)}…` : line);
    };
    const ending = new AbortController();
    const end = () => ending.abort();
    const cancel = clock.after(DEADLINE_MS, end);
    signal.addEventListener('abort', end);
    try {
      signal.throwIfAborted();
      const response = await send(new URL(endpoint), {
        method: 'POST',
        headers: {
          'user-agent': 'berth',
          accept: 'application/json',
          'content-type': 'application/x-www-form-urlencoded',
          ...(authorization && { authorization }),
        },
        body: new URLSearchParams({ query }).toString(),
        direct: true,
        signal: ending.signal,
      });
      return outcomeOf(response.status, await textOf(response));
    } catch (error) {
      if (error instanceof UnusableReply) throw failure(`Prometheus ${error.message}`);
      if (ending.signal.aborted) throw failure(`Prometheus gave no answer in ${DEADLINE_MS / 1000} s`);
      throw failure(`Prometheus cannot be reached: ${networkReason(error)}`);
    } finally {
      cancel();
      signal.removeEventListener('abort', end);
    }
  };
}

class UnusableReply extends Error {}

async function textOf({ body }: HttpAnswer): Promise<string> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body) {
    size += chunk.length;
    if (size > MOST_MIB * 2 ** 20) throw new UnusableReply(`gave more than ${MOST_MIB} MiB; aggregate the query`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

function replyIn(text: string): z.infer<typeof replySchema> | undefined {
  try {
    return replySchema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

function outcomeOf(status: number, text: string): 'data' | 'empty' {
  const reply = replyIn(text);
  if (status >= 300 && status < 400) throw new UnusableReply('redirects; give --prometheus-url its final address');
  if (reply?.status === 'error') throw new UnusableReply(`refused the query: ${reply.error ?? `HTTP ${status}`}`);
  if (status === 401 || status === 403) throw new UnusableReply(`gave HTTP ${status}; check its password or token`);
  if (status !== 200) throw new UnusableReply(`gave HTTP ${status}`);
  if (!reply?.data) throw new UnusableReply('gave something other than a query result; check --prometheus-url');
  // Some versions put mere hints among the warnings.
  const warning = reply.warnings?.find((one) => !one.startsWith('PromQL info:'));
  if (warning !== undefined || reply.isPartial) {
    throw new UnusableReply(`may have left data out${warning ? `: ${warning}` : ''}`);
  }
  const { resultType, result } = reply.data;
  if (!['vector', 'matrix', 'scalar'].includes(resultType)) throw new UnusableReply(`gave a ${resultType}, not series`);
  return result.length > 0 ? 'data' : 'empty';
}

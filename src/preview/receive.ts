import type { IncomingMessage, ServerResponse } from 'node:http';
import { eventOf, type ForgeEvent, isAuthentic, senderOf } from '../forge/webhook.ts';

const MiB = 2 ** 20;
const MAX_BODY_BYTES = 5 * MiB;
/** Of all the bodies being read. A signature can only be checked once its body is here. */
const MAX_BUFFERED_BYTES = 32 * MiB;
const BODY_DEADLINE_MS = 10_000;

/** Why a request is turned away. */
export class WebhookError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export function answer(response: ServerResponse, status: number, text: string): void {
  const headers = { 'content-type': 'text/plain; charset=utf-8', connection: 'close' };
  response.writeHead(status, status === 405 ? { ...headers, allow: 'POST' } : headers).end(`${text}\n`);
}

/** Turns requests into events that are known to come from the forge. */
export class Receiver {
  #buffered = 0;

  async eventFrom(request: IncomingMessage, secret: string | undefined): Promise<ForgeEvent> {
    if (!secret) throw new WebhookError(404, 'The webhook is off, since no secret is set.');
    if (request.method !== 'POST') throw new WebhookError(405, 'A webhook is a POST.');
    const sender = senderOf(request.headers);
    if (!sender) throw new WebhookError(401, 'The request has no event header of GitHub, GitLab or Gitea.');
    const body = await this.#bodyOf(request);
    if (!isAuthentic(sender, request.headers, body, secret)) {
      throw new WebhookError(401, 'The signature does not match. Give the forge and Berth the same secret.');
    }
    try {
      return eventOf(sender, request.headers, body);
    } catch {
      throw new WebhookError(400, 'The payload is not JSON.');
    }
  }

  async #bodyOf(request: IncomingMessage): Promise<Buffer> {
    const tooLarge = new WebhookError(413, `The body is larger than ${MAX_BODY_BYTES / MiB} MiB.`);
    if (Number(request.headers['content-length']) > MAX_BODY_BYTES) throw tooLarge;
    const chunks: Buffer[] = [];
    let size = 0;
    const deadline = setTimeout(() => request.destroy(), BODY_DEADLINE_MS);
    try {
      for await (const chunk of request.iterator({ destroyOnReturn: false })) {
        chunks.push(chunk);
        size += chunk.length;
        this.#buffered += chunk.length;
        if (size > MAX_BODY_BYTES) throw tooLarge;
        if (this.#buffered > MAX_BUFFERED_BYTES) throw new WebhookError(503, 'Too many webhooks are arriving at once.');
      }
      return Buffer.concat(chunks);
    } catch (error) {
      throw error instanceof WebhookError ? error : new WebhookError(400, 'The body did not arrive in full.');
    } finally {
      clearTimeout(deadline);
      this.#buffered -= size;
    }
  }
}

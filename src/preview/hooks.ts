import type { IncomingMessage, ServerResponse } from 'node:http';
import path from 'node:path';
import { messageOf } from '../api/problem.ts';
import { addressOf, branchUrl, connectForge } from '../forge/forge.ts';
import type { Forge, ForgeKind } from '../forge/types.ts';
import type { ForgeEvent } from '../forge/webhook.ts';
import { parseLocation, refOf } from '../git/location.ts';
import type { RemoteOptions } from '../git/remote.ts';
import { within } from '../lib/clock.ts';
import { WorkQueue } from '../lib/queue.ts';
import type { Ambient } from '../lib/runtime.ts';
import type { CheckResult } from '../report/delivery-status.ts';
import { DeliveryStatuses } from './delivery.ts';
import { DEFAULT_LIMITS, type PreviewLimits, previewInChild } from './isolate.ts';
import { failedPreview, statusContext } from './post.ts';
import { answer, Receiver, WebhookError } from './receive.ts';
import { type PreviewSubject, postOn } from './subject.ts';
import type { PreviewJob, SecretSource } from './types.ts';

export interface ForgeSettings extends Pick<PreviewJob, 'folder' | 'pluginFiles'> {
  readonly remote: RemoteOptions;
  readonly branch: string;
  readonly statusBranch: string;
  readonly stateDir: string;
  readonly webhookSecret?: SecretSource;
  /** Without one, nothing is written to the forge. */
  readonly forgeToken?: SecretSource;
  readonly forge?: ForgeKind;
  readonly forgeUrl?: string;
  /** For one preview. */
  readonly limits?: PreviewLimits;
}

export type ForgeHooks = ReturnType<typeof createForgeHooks>;

const MAX_WAITING_PULLS = 100;
const STOP_GRACE_MS = 3000;

/** The daemon's dealings with a forge. None of them is on the path of a delivery. */
export function createForgeHooks(settings: ForgeSettings, { log, clock }: Ambient, onPush: () => void) {
  const { remote, branch, folder, statusBranch, forgeToken } = settings;
  const stopping = new AbortController();
  const { signal } = stopping;
  const receiver = new Receiver();
  const warn = (message: string, fields: object, error: unknown) => {
    if (!signal.aborted) log.warn({ ...fields, reason: messageOf(error) }, message);
  };

  let connection: { forge: Forge; statusUrl: string } | undefined;
  async function connect(): Promise<typeof connection> {
    if (!forgeToken || !(await forgeToken())) return undefined;
    const address = addressOf(parseLocation(remote.url), settings.forge, settings.forgeUrl);
    const onWait = (seconds: number) => log.info({ seconds }, "waiting for the forge's rate limit");
    connection ??= {
      forge: connectForge(address, { token: forgeToken, signal, onWait }),
      statusUrl: branchUrl(address, statusBranch),
    };
    return connection;
  }

  async function previewPull(pull: PreviewSubject): Promise<void> {
    if (!connection) return;
    const { forge } = connection;
    const { open, base, head, headRef } =
      typeof pull === 'number'
        ? { ...(await forge.pullRequest(pull)), headRef: forge.pullRef(pull) }
        : { ...pull, open: true };
    if (!open || refOf(base) !== refOf(branch)) return;
    const job = {
      repoUrl: remote.url,
      gitToken: await remote.token?.(),
      gitUsername: remote.username,
      cacheDir: path.resolve(settings.stateDir, 'previews'),
      base,
      headRef,
      head,
      folder,
      statusBranch,
      pluginFiles: settings.pluginFiles,
      commentLimit: forge.commentLimit,
    };
    const preview = await previewInChild(job, settings.limits ?? DEFAULT_LIMITS, signal).catch((error) => {
      signal.throwIfAborted();
      return failedPreview(head, messageOf(error));
    });
    const comment = await postOn(forge, pull, { folder }, preview);
    log.info({ pull, head: preview.head, state: preview.state, summary: preview.description, comment }, 'previewed');
  }

  const run = (pull: PreviewSubject) =>
    previewPull(pull).catch((error) => warn('cannot post the preview', { pull }, error));
  const pulls = new WorkQueue({ clock }, { run });

  const deliveries = new DeliveryStatuses(
    clock,
    async (revision, result) => {
      const { forge, statusUrl } = (await connect()) ?? {};
      const status = {
        ...result,
        context: statusContext('delivery', folder),
        url: statusUrl,
        branch: branch.replace(/^refs\/(heads|tags)\//, ''),
      };
      // After a restart, only the forge knows what was said before.
      if (forge && !(await forge.hasStatus(revision, status))) await forge.setStatus(revision, status);
    },
    (revision, error) => warn('cannot set the commit status', { revision }, error),
  );

  async function act(event: ForgeEvent): Promise<string> {
    if (event.type === 'push' && event.ref === refOf(branch)) {
      onPush();
      return 'Fetching.';
    }
    if (event.type !== 'pull' && event.type !== 'group') return 'Nothing to do for this event.';
    const pull = event.type === 'pull' ? event.pull : event.group;
    if (!(await connect())) return 'Previews are off, since there is no token for the forge.';
    const isFull = pulls.waiting.length >= MAX_WAITING_PULLS && !pulls.waiting.includes(pull);
    if (isFull) throw new WebhookError(503, 'Too many previews are waiting.');
    pulls.add(pull);
    return 'Previewing.';
  }

  return {
    /** Always answers, and never rejects. */
    async handleWebhook(request: IncomingMessage, response: ServerResponse) {
      try {
        const event = await receiver.eventFrom(request, (await settings.webhookSecret?.())?.trim());
        answer(response, 202, await act(event));
      } catch (error) {
        const refusal = error instanceof WebhookError ? error : new WebhookError(500, "It failed. See Berth's log.");
        if (refusal.status !== 404) warn('refused a webhook', { status: refusal.status }, error);
        answer(response, refusal.status, refusal.message);
      }
    },
    /** Returns at once. It may be called on every pass: only a change is sent. */
    reportDelivery: (revision: string, result: CheckResult) => deliveries.report(revision, result),
    /** Gives statuses that are on their way a moment to arrive, and ends the rest. */
    async stop() {
      await within(clock, STOP_GRACE_MS, deliveries.sending.idle());
      stopping.abort();
      await Promise.all([pulls.stop(), deliveries.queue.stop()]);
    },
  };
}

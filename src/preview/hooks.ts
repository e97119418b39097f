import type { IncomingMessage, ServerResponse } from 'node:http';
import path from 'node:path';
import { messageOf } from '../api/problem.ts';
import { addressOf, branchUrl, connectForge } from '../forge/forge.ts';
import type { Forge, ForgeKind } from '../forge/types.ts';
import type { ForgeEvent } from '../forge/webhook.ts';
import { parseLocation, refOf } from '../git/location.ts';
import type { CheckResult } from '../report/delivery-status.ts';
import { DeliveryStatuses } from './delivery.ts';
import { DEFAULT_LIMITS, type Limits, previewInChild } from './isolate.ts';
import { failedPreview, postPreview, statusContext } from './post.ts';
import { Queue } from './queue.ts';
import { answer, Receiver, Refusal } from './receive.ts';
import type { Log, SecretSource } from './types.ts';

export interface ForgeHookOptions {
  repoUrl: string;
  branch: string;
  folder: string;
  statusBranch?: string;
  stateDir: string;
  pluginFiles?: readonly string[];
  webhookSecret?: SecretSource;
  gitToken?: SecretSource;
  gitUsername?: string;
  /** Without one, nothing is written to the forge. */
  forgeToken?: SecretSource;
  forge?: ForgeKind;
  forgeUrl?: string;
  /** For one preview. */
  limits?: Limits;
  log: Log;
  onPush(): void;
}

export interface ForgeHooks {
  /** Always answers, and never rejects. */
  handleWebhook(request: IncomingMessage, response: ServerResponse): Promise<void>;
  /** Returns at once. It may be called on every pass: only a change is sent. */
  reportDelivery(revision: string, verdict: CheckResult): void;
  /** Gives statuses that are on their way a moment to arrive, and ends the rest. */
  stop(): Promise<void>;
}

const MAX_WAITING_PULLS = 100;
const STOP_GRACE_MS = 3000;

/** The daemon's dealings with a forge. None of them is on the path of a delivery. */
export function createForgeHooks(options: ForgeHookOptions): ForgeHooks {
  const { branch, folder, statusBranch, log, forgeToken } = options;
  const stopping = new AbortController();
  const { signal } = stopping;
  const receiver = new Receiver();
  const warn = (message: string, fields: object, error: unknown) => {
    if (!signal.aborted) log.warn({ ...fields, reason: messageOf(error) }, message);
  };

  let connection: { forge: Forge; statusUrl?: string } | undefined;
  async function connect(): Promise<typeof connection> {
    if (!forgeToken || !(await forgeToken())) return undefined;
    const address = addressOf(parseLocation(options.repoUrl), options.forge, options.forgeUrl);
    const onWait = (seconds: number) => log.info({ seconds }, "waiting for the forge's rate limit");
    connection ??= {
      forge: connectForge(address, { token: forgeToken, signal, onWait }),
      statusUrl: statusBranch && branchUrl(address, statusBranch),
    };
    return connection;
  }

  async function previewPull(forge: Forge, pull: number): Promise<void> {
    const { open, base, head } = await forge.pullRequest(pull);
    if (!open || refOf(base) !== refOf(branch)) return;
    const job = {
      repoUrl: options.repoUrl,
      gitUsername: options.gitUsername,
      gitToken: await options.gitToken?.(),
      cacheDir: path.resolve(options.stateDir, 'previews'),
      base,
      headRef: forge.pullRef(pull),
      head,
      folder,
      statusBranch,
      pluginFiles: options.pluginFiles ?? [],
      commentLimit: forge.commentLimit,
    };
    const preview = await previewInChild(job, options.limits ?? DEFAULT_LIMITS, signal).catch((error) => {
      signal.throwIfAborted();
      return failedPreview(head, messageOf(error));
    });
    const comment = await postPreview(forge, { pull, folder }, preview);
    log.info({ pull, head: preview.head, state: preview.state, summary: preview.description, comment }, 'previewed');
  }

  const pulls = new Queue<number, Forge>(MAX_WAITING_PULLS, (pull, forge) =>
    previewPull(forge, pull).catch((error) => warn('cannot post the preview', { pull }, error)),
  );

  const deliveries = new DeliveryStatuses(
    async (revision, verdict) => {
      const { forge, statusUrl } = (await connect()) ?? {};
      const status = { ...verdict, context: statusContext('delivery', folder), url: statusUrl };
      // After a restart, only the forge knows what was said before.
      if (forge && !(await forge.hasStatus(revision, status))) await forge.setStatus(revision, status);
    },
    (revision, error) => warn('cannot set the commit status', { revision }, error),
  );

  async function act(event: ForgeEvent): Promise<string> {
    if (event.type === 'push' && event.ref === refOf(branch)) {
      options.onPush();
      return 'Fetching.';
    }
    if (event.type !== 'pull') return 'Nothing to do for this event.';
    const forge = (await connect())?.forge;
    if (!forge) return 'Previews are off, since there is no token for the forge.';
    if (!pulls.add(event.pull, forge)) throw new Refusal(503, 'Too many previews are waiting.');
    return 'Previewing.';
  }

  return {
    async handleWebhook(request, response) {
      try {
        const event = await receiver.eventFrom(request, (await options.webhookSecret?.())?.trim());
        answer(response, 202, await act(event));
      } catch (error) {
        const refusal = error instanceof Refusal ? error : new Refusal(500, "It failed. See Berth's log.");
        if (refusal.status !== 404) warn('refused a webhook', { status: refusal.status }, error);
        answer(response, refusal.status, refusal.message);
      }
    },
    reportDelivery: (revision, verdict) => deliveries.report(revision, verdict),
    async stop() {
      const grace = setTimeout(() => stopping.abort(), STOP_GRACE_MS);
      await deliveries.idle();
      clearTimeout(grace);
      stopping.abort();
      await pulls.idle();
    },
  };
}

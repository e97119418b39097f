import type { IncomingMessage, ServerResponse } from 'node:http';
import path from 'node:path';
import { messageOf } from '../api/problem.ts';
import { connectForge } from '../forge/forge.ts';
import type { Forge, ForgeKind } from '../forge/types.ts';
import type { ForgeEvent } from '../forge/webhook.ts';
import { refOf } from '../git/location.ts';
import type { RemoteOptions } from '../git/remote.ts';
import { within } from '../lib/clock.ts';
import { NONE, obtain } from '../lib/collections.ts';
import { WorkQueue } from '../lib/queue.ts';
import type { Ambient } from '../lib/runtime.ts';
import type { CheckResult } from '../report/delivery-status.ts';
import type { SourceBranch } from '../report/other-repositories.ts';
import { DeliveryStatuses } from './delivery.ts';
import {
  branchesNamed,
  type FollowedBranch,
  isAt,
  isSameRepo,
  mainBranchOf,
  sourceBranchOf,
} from './followed-branches.ts';
import { DEFAULT_LIMITS, type PreviewLimits, previewInChild } from './isolate.ts';
import { failedPreview, statusContext } from './post.ts';
import { answer, Receiver, WebhookError } from './receive.ts';
import { type PreviewSubject, postOn } from './subject.ts';
import type { PreviewJob, SecretSource } from './types.ts';

export interface ForgeSettings extends Pick<PreviewJob, 'folder' | 'pluginFiles' | 'sourceCredentials'> {
  readonly remote: RemoteOptions;
  readonly sourceRemote?: (url: string) => RemoteOptions;
  readonly branch: string;
  readonly statusBranch: string;
  readonly stateDir: string;
  readonly webhookSecret?: SecretSource;
  /** Without one, nothing is written to the main repository's forge. */
  readonly forgeToken?: SecretSource;
  readonly forge?: ForgeKind;
  readonly forgeUrl?: string;
  /** Set when nothing is written to any forge. */
  readonly dryRun?: unknown;
  /** For one preview. */
  readonly limits?: PreviewLimits;
}

export type ForgeHooks = ReturnType<typeof createForgeHooks>;

const MAX_WAITING_PULLS = 100;
const STOP_GRACE_MS = 3000;

/**
 * The daemon's dealings with forges. None of them is on the path of a delivery. `sourceBranches` gives those that the
 * root names, which are all that a webhook can be about.
 */
export function createForgeHooks(
  settings: ForgeSettings,
  { log, clock }: Ambient,
  onPush: (source?: SourceBranch) => void,
  sourceBranches: () => Promise<readonly SourceBranch[]> = async () => NONE,
) {
  const { remote, folder, statusBranch } = settings;
  const main = mainBranchOf(settings);
  const stopping = new AbortController();
  const { signal } = stopping;
  const receiver = new Receiver();
  const warn = (message: string, fields: object, error: unknown) => {
    if (!signal.aborted) log.warn({ ...fields, reason: messageOf(error) }, message);
  };
  const fieldsOf = ({ source }: FollowedBranch) => source && { source: source.sources.join(', ') };

  const forges = new Map<string, Forge>();
  async function connect(followed: FollowedBranch): Promise<{ forge: Forge; statusUrl?: string } | undefined> {
    const access = await followed.access();
    if (!access) return undefined;
    const { address, token, statusUrl } = access;
    const onWait = (seconds: number) => log.info({ seconds }, "waiting for the forge's rate limit");
    return { forge: obtain(forges, followed.id, () => connectForge(address, { token, signal, onWait })), statusUrl };
  }

  async function previewPull(followed: FollowedBranch, pull: PreviewSubject): Promise<void> {
    const { forge } = (await connect(followed)) ?? {};
    if (!forge) return;
    const { open, base, head, headRef } =
      typeof pull === 'number'
        ? { ...(await forge.pullRequest(pull)), headRef: forge.pullRef(pull) }
        : { ...pull, open: true };
    if (!open || !isAt(followed, refOf(base))) return;
    const [name] = followed.source?.sources ?? NONE;
    const job = {
      repoUrl: remote.url,
      gitToken: await remote.token?.(),
      gitUsername: remote.username,
      sourceCredentials: settings.sourceCredentials,
      source: name === undefined ? undefined : { name, repo: followed.repo, mainBranch: main.branch },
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
    const { state, description: summary } = preview;
    log.info({ ...fieldsOf(followed), pull, head: preview.head, state, summary, comment }, 'previewed');
  }

  const waiting = new Map<string, { followed: FollowedBranch; pull: PreviewSubject }>();
  const run = async (key: string) => {
    const { followed, pull } = waiting.get(key) ?? {};
    waiting.delete(key);
    if (!followed || !pull) return;
    await previewPull(followed, pull).catch((error) =>
      warn('cannot post the preview', { ...fieldsOf(followed), pull }, error),
    );
  };
  const pulls = new WorkQueue({ clock }, { run });

  /** One commit can be on two branches of a repository, and then has a status for each. */
  async function deliveryContextOf({ repo, branch, source }: FollowedBranch): Promise<string> {
    const all = source ? [main, ...(await sourceBranches())] : NONE;
    const isShared = all.filter((one) => isSameRepo(one.repo, repo)).length > 1;
    return statusContext('delivery', folder) + (isShared ? ` on ${branch}` : '');
  }

  /** A queue for each branch, so that a forge that is down delays no other's statuses. */
  const deliveries = new Map<string, DeliveryStatuses>();
  const deliveriesOf = (followed: FollowedBranch) =>
    new DeliveryStatuses(
      clock,
      async (revision, result) => {
        const { forge, statusUrl } = (await connect(followed)) ?? {};
        const status = {
          ...result,
          context: await deliveryContextOf(followed),
          url: statusUrl,
          branch: followed.branch.replace(/^refs\/(heads|tags)\//, ''),
        };
        // After a restart, only the forge knows what was said before.
        if (forge && !(await forge.hasStatus(revision, status))) await forge.setStatus(revision, status);
      },
      (revision, error) => warn('cannot set the commit status', { ...fieldsOf(followed), revision }, error),
    );

  async function act(event: ForgeEvent): Promise<string> {
    const others = (await sourceBranches()).map((source) => sourceBranchOf(source, settings));
    const named = branchesNamed(event.project, main, others);
    const pushed = event.type === 'push' ? named.filter((followed) => isAt(followed, event.ref)) : NONE;
    for (const { source } of pushed) onPush(source);
    if (pushed.length > 0) return 'Fetching.';
    if (event.type !== 'pull' && event.type !== 'group') return 'Nothing to do for this event.';
    const pull = event.type === 'pull' ? event.pull : event.group;
    let said = 'Previews are off, since there is no token for the forge.';
    for (const followed of named) {
      // A pull request has one comment, and the main repository's shows everything.
      const isMains = followed.source && isSameRepo(followed.repo, main.repo) && followed.branch === main.branch;
      if (isMains || !(await connect(followed))) continue;
      const key = JSON.stringify([followed.id, pull]);
      if (waiting.size >= MAX_WAITING_PULLS && !waiting.has(key))
        throw new WebhookError(503, 'Too many previews are waiting.');
      waiting.set(key, { followed, pull });
      pulls.add(key);
      said = 'Previewing.';
    }
    return said;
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
    reportDelivery(revision: string, result: CheckResult, source?: SourceBranch) {
      const followed = source ? sourceBranchOf(source, settings) : main;
      obtain(deliveries, followed.id, () => deliveriesOf(followed)).report(revision, result);
    },
    /** Gives statuses that are on their way a moment to arrive, and ends the rest. */
    async stop() {
      const all = [...deliveries.values()];
      await within(clock, STOP_GRACE_MS, Promise.all(all.map(({ sending }) => sending.idle())));
      stopping.abort();
      await Promise.all([pulls.stop(), ...all.map(({ queue }) => queue.stop())]);
    },
  };
}

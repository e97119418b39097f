import type { DeliveryOptions } from '../deliver/open.ts';
import type { StoreOptions } from '../git/store.ts';
import type { Writer } from '../lib/writer.ts';
import type { NoticeReceiver } from '../notify/receivers.ts';
import type { Plugin } from '../plan/plugin.ts';
import type { ForgeSettings } from '../preview/hooks.ts';
import type { ReaderOptions } from '../source/options.ts';
import type { PrometheusAccess } from './prometheus.ts';

/** What `berth run` was told, checked and with its defaults filled in. */
export interface Settings extends ForgeSettings, ReaderOptions {
  readonly remote: StoreOptions;
  readonly delivery: DeliveryOptions;
  /** How the repository of a source is reached. Throws when the address is not one. */
  readonly sourceRemote: (url: string) => StoreOptions;
  readonly plugins: readonly Plugin[];
  readonly intervalMs: number;
  readonly movePendingAfterMs?: number;
  /** A cron expression. */
  readonly resync: string;
  /** Absent when there is no election. */
  readonly leaseMs?: number;
  /** Absent when nothing is served. */
  readonly listen?: { readonly host?: string; readonly port: number };
  /** Where rollouts' checks are asked. */
  readonly prometheus?: PrometheusAccess;
  /** Who is told of what happens. */
  readonly receivers?: readonly NoticeReceiver[];
  readonly once?: boolean;
  /** In a dry run, the writer that stands in for the real one. */
  readonly dryRun?: Writer;
}

/** Under `git` it is Flux that decrypts, and Berth only makes sure that it can. */
export function readerOptionsOf(settings: Settings): ReaderOptions {
  return { ...settings, sops: settings.delivery.mode === 'git' ? 'verify' : 'decrypt' };
}

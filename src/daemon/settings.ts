import type { DeliveryOptions } from '../deliver/open.ts';
import type { RemoteOptions } from '../git/remote.ts';
import type { Writer } from '../lib/writer.ts';
import type { Plugin } from '../plan/plugin.ts';
import type { ForgeHookOptions } from '../preview/hooks.ts';
import type { ReaderOptions } from '../source/options.ts';

/** What `berth run` was told, checked and with its defaults filled in. */
export interface Settings {
  readonly remote: RemoteOptions;
  readonly branch: string;
  /** The folder of the repository that is read. */
  readonly folder: string;
  readonly statusBranch: string;
  readonly stateDir: string;
  readonly delivery: DeliveryOptions;
  readonly reader: ReaderOptions;
  readonly plugins: readonly Plugin[];
  readonly forge: Pick<ForgeHookOptions, 'pluginFiles' | 'webhookSecret' | 'forgeToken' | 'forge' | 'forgeUrl'>;
  readonly intervalMs: number;
  /** A cron expression. */
  readonly resync: string;
  /** Absent when there is no election. */
  readonly leaseMs?: number;
  /** Absent when nothing is served. */
  readonly listen?: { readonly host?: string; readonly port: number };
  readonly once: boolean;
  /** In a dry run, the writer that stands in for the real one. */
  readonly dryRun?: Writer;
}

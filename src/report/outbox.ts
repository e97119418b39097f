import { z } from 'zod';
import { strings } from '../api/common.ts';
import { parseStored } from '../api/stored.ts';
import { withoutPasswords } from './stored.ts';

export const OUTBOX_FILE = 'outbox.json';

const noticeSchema = z.object({
  /** Of its cause. */
  id: z.string(),
  type: z.string(),
  time: z.string(),
  title: z.string(),
  lines: strings,
  command: z.string().optional(),
  revision: z.string(),
  source: z.string().optional(),
  namespaces: strings,
  clusters: strings,
  resources: z.array(
    z.object({ apiVersion: z.string(), kind: z.string(), namespace: z.string().optional(), name: z.string() }),
  ),
});
/** What one receiver is told of one cause. All of it is plain text. */
export type Notice = z.infer<typeof noticeSchema>;

const mailboxSchema = z.object({
  /** Oldest first. */
  unsent: z.array(noticeSchema),
  /** The ids of the latest causes that it has had a notice of. */
  told: strings,
});
export type Mailbox = z.infer<typeof mailboxSchema>;

/** By the name of each receiver. */
export type Outbox = ReadonlyMap<string, Mailbox>;

export const parseOutbox = (text: string | undefined): Outbox =>
  new Map(Object.entries(parseStored(z.record(z.string(), mailboxSchema), text) ?? {}));

export const outboxJson = (outbox: Outbox): string =>
  `${JSON.stringify(Object.fromEntries(outbox), withoutPasswords, 2)}\n`;

import { z } from 'zod';
import { strings } from './common.ts';

/** On a binding: whose its copies are. It outlasts the object in Git, and the tenant in berth.yaml. */
export const TENANTS_ANNOTATION = 'berth.dev/tenants';

const tenantRecordSchema = z.object({
  name: z.string(),
  /** What its copies are written as. */
  serviceAccount: z.string().optional(),
  /** The ingress hosts that they have been let have. */
  hosts: strings.optional(),
  /** Absent where all copies are this tenant's. */
  clusters: strings.optional(),
});
export type TenantRecord = z.infer<typeof tenantRecordSchema>;
export const tenantRecordsSchema = z.array(tenantRecordSchema);

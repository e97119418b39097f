// The process in which the daemon has one pull request previewed. The daemon ends it once it has the result.
import { messageOf } from '../api/problem.ts';
import { scrubUrls } from '../lib/redact.ts';
import type { JobResult, PreviewJob } from '../preview/types.ts';
import { runPreviewJob } from './preview-job.ts';

process.on('disconnect', () => process.exit(1));
process.on('message', async (job: PreviewJob) => {
  const result: JobResult = await runPreviewJob(job).then(
    (preview) => ({ preview }),
    (error) => ({ error: scrubUrls(messageOf(error)) }),
  );
  process.send?.(result);
});

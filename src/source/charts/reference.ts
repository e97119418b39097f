import { cannotBe, type Fault } from '../../api/fault.ts';
import { isRange } from './versions.ts';

/** A chart in an HTTP repository or an OCI registry, as berth.yaml, a Chart.yaml or a kustomization asks for it. */
export interface ChartReference {
  readonly repo: string;
  readonly chart: string;
  /** A version or a range. Absent for the newest. */
  readonly version?: string;
}

const CHART_NAME = /^\w[\w.-]{0,249}$/;

/** The range that stands for no version. */
export const NEWEST = '*';

export const isChartName = (name: string) => CHART_NAME.test(name);
export const isOci = (repo: string) => repo.startsWith('oci://');

/** One spelling for each repository, so that addresses can be compared. */
export function canonicalRepo(repo: string): string {
  const { protocol, host, pathname } = new URL(repo);
  return `${protocol}//${host.toLowerCase()}${pathname.replace(/\/+$/, '')}`;
}

export const isLoopback = (repo: string) => /^(localhost|127(\.\d+){3}|\[::1\])$/.test(new URL(repo).hostname);

export const describeChart = ({ repo, chart, version }: ChartReference) =>
  `${chart}${version ? ` ${version}` : ''} from ${repo}`;

/** Paths are the fields of a ChartReference. An address is never quoted, since it may hold a secret. */
export function referenceFaults({ repo, chart, version }: ChartReference): Fault[] {
  const faults: Fault[] = [];
  const why = whyNotARepo(repo);
  if (why) faults.push({ path: ['repo'], text: why });
  if (!isChartName(chart)) {
    faults.push(cannotBe(['chart'], chart, 'Give the name alone. What leads up to it belongs to the repository.'));
  }
  if (version !== undefined && !isRange(version)) {
    faults.push(cannotBe(['version'], version, 'Write a version such as 1.2.3, or a range such as 1.x.'));
  }
  return faults;
}

function whyNotARepo(repo: string): string | undefined {
  if (/^(@|alias:)/.test(repo)) return "is a name from one machine's Helm configuration. Write the repository's URL.";
  if (!/^(https?|oci):\/\/[^/]/.test(repo)) return 'has to start with https://, http:// or oci://.';
  if (/^\w+:\/\/[^/]*@/.test(repo)) {
    return 'holds a user name or a password. Remove it, and use helm repo add or helm registry login.';
  }
  if (/[?#]/.test(repo)) return 'cannot have a query or a fragment.';
  // Helm and Berth have to agree on where an address leads, so nothing is allowed that parsers read differently.
  const isPlain = /^\w+:\/\/([\w.-]+|\[[\da-f:]+\])(:\d+)?(\/[\w.~+@:%/=-]*)?$/i.test(repo);
  return isPlain && repo.length <= 1000 && URL.canParse(repo) ? undefined : 'is not a well-formed URL.';
}

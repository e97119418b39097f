import { remembered, sortedSet } from '../lib/collections.ts';
import type { Cluster, ClusterStatus } from './cluster.ts';
import { digest } from './object.ts';

/** What a chart's templates may ask of a cluster through `.Capabilities`. */
export interface Capabilities {
  /** Equal for clusters that a chart cannot tell apart. */
  readonly id: string;
  readonly kubeVersion?: string;
  /** Each as `group/version`, and as `group/version/Kind`. Sorted. */
  readonly apiVersions: readonly string[];
}

const apiVersionsOf = remembered((enablements: NonNullable<ClusterStatus['apiEnablements']>) => {
  const apiVersions = sortedSet(
    enablements.flatMap(({ groupVersion, resources = [] }) => [
      groupVersion,
      ...resources.map(({ kind }) => `${groupVersion}/${kind}`),
    ]),
  );
  return { apiVersions, stamp: digest(apiVersions.join()) };
});

/** Undefined while neither its version nor its APIs are known. */
export function capabilitiesOf({ status }: Cluster): Capabilities | undefined {
  const { kubernetesVersion: kubeVersion, apiEnablements } = status ?? {};
  if (!kubeVersion && !apiEnablements?.length) return undefined;
  const { apiVersions, stamp } = apiVersionsOf(apiEnablements ?? []);
  return { id: `${kubeVersion ?? ''} ${stamp}`, kubeVersion, apiVersions };
}

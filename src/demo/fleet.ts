import type { Cluster } from '../api/cluster.ts';
import { type KubeObject, valueAt } from '../api/object.ts';
import { standInKubelet } from '../sandbox/kubelet.ts';
import { type Sandbox, startSandbox } from '../sandbox/sandbox.ts';
import type { Server } from '../sandbox/server.ts';
import { declaredCluster, MEMBERS, type MemberName } from './example.ts';
import type { ScratchRepository } from './repository.ts';

/** The demo's hub and members: real API servers, with a stand-in for each member's nodes. */
export class DemoFleet {
  /** The members on which pods that are new do not turn ready. */
  slowOn: readonly MemberName[] = [];
  /** Whether a Deployment has passed its progress deadline. */
  isStuck = (_deployment: KubeObject): boolean => false;
  readonly #kubelets: { stop(): Promise<void> }[];

  private constructor(readonly sandbox: Sandbox<MemberName | 'hub'>) {
    this.#kubelets = MEMBERS.map((name) =>
      standInKubelet(sandbox.servers[name], {
        ready: (object) => !this.slowOn.includes(name) || object.kind !== 'Deployment' || isRolledOut(object),
        stuck: (object) => this.isStuck(object),
      }),
    );
  }

  static async start(repository: ScratchRepository): Promise<DemoFleet> {
    const fleet = new DemoFleet(await startSandbox(['hub', ...MEMBERS]));
    try {
      for (const name of MEMBERS) await addNode(fleet.sandbox.servers[name], declaredCluster(repository, name));
    } catch (error) {
      await fleet.stop();
      throw error;
    }
    return fleet;
  }

  get hub(): Server {
    return this.sandbox.servers.hub;
  }

  async deployments(member: MemberName): Promise<KubeObject[]> {
    return (await this.sandbox.servers[member].get<{ items: KubeObject[] }>('/apis/apps/v1/deployments')).items;
  }

  async stop(): Promise<void> {
    await Promise.all(this.#kubelets.map((kubelet) => kubelet.stop()));
    await this.sandbox.stop();
  }
}

function isRolledOut(deployment: KubeObject): boolean {
  return (
    valueAt(deployment, ['status', 'observedGeneration']) === deployment.metadata.generation &&
    valueAt(deployment, ['status', 'readyReplicas']) === valueAt(deployment, ['spec', 'replicas'])
  );
}

/** One node as large as the cluster is declared to be, so that the daemon's probe finds room. */
async function addNode(server: Server, { status }: Cluster): Promise<void> {
  const capacity = status?.resourceSummary?.allocatable;
  await server.send('POST', '/api/v1/nodes', {
    metadata: { name: 'stand-in' },
    status: { capacity, allocatable: capacity, conditions: [{ type: 'Ready', status: 'True' }] },
  });
}

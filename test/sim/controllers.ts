import { FOLLOWED_KINDS, pastDeadline } from '../../src/sandbox/statuses.ts';

const MANAGER = 'kube-controller-manager';
const statusOf = (object, ready) => FOLLOWED_KINDS.find(({ kind }) => kind === object.kind).statusOf(object, ready, '');

export const imageOf = (object) => object?.spec?.template?.spec.containers[0].image;
export const isBad = (image) => image.startsWith('bad');
export const hasEnded = (job) => job.status?.conditions !== undefined;

/** A stand-in for a member's controllers and kubelets. An image whose name starts with `bad` never works. */
export class Controllers {
  /** By namespace, the image whose pods serve. They outlast a newer one that does not work. */
  serving = new Map();
  /** By namespace, how many replicas an autoscaler would like. */
  load = new Map();
  /** By namespace, how many pods serve. */
  pods = new Map();

  constructor(server, world) {
    Object.assign(this, { server, world });
    server.listeners.add(({ kind, before, after }) => {
      const { namespace, generation } = (after ?? before).metadata;
      if (kind === 'Deployment' && !after) this.serving.delete(namespace);
      if (kind === 'Deployment')
        this.pods.set(namespace, Math.min(this.pods.get(namespace) ?? 0, after?.spec.replicas ?? 0));
      if (!after || generation === before?.metadata.generation) return;
      if (kind === 'Deployment') this.#roll(after);
      if (kind === 'Job') this.#runJob(after);
      if (kind !== 'Job') this.autoscale(namespace);
    });
  }

  autoscale(namespace) {
    const { server, world } = this;
    world.time.after(world.chance.between(1000, 15_000), () => {
      const [scaler, app] = ['HorizontalPodAutoscaler', 'Deployment'].map((kind) => server.get(kind, namespace, 'app'));
      if (!scaler || !app) return;
      const { minReplicas = 1, maxReplicas } = scaler.spec;
      const load = this.load.get(namespace) ?? 1;
      const replicas = Math.min(Math.max(load, minReplicas), maxReplicas);
      const limited = { type: 'ScalingLimited', status: 'True', reason: 'TooManyReplicas' };
      const conditions = [
        { type: 'AbleToScale', status: 'True' },
        { type: 'ScalingActive', status: 'True' },
      ];
      if (load > maxReplicas) conditions.push(limited);
      server.put({ ...app, spec: { ...app.spec, replicas } }, MANAGER, 'scale');
      this.#report(scaler, { currentReplicas: replicas, desiredReplicas: replicas, conditions });
    });
  }

  #report(object, status) {
    this.server.put({ ...object, status }, MANAGER, 'status');
  }

  /** Unless the object's spec has changed by then. */
  #later(least, most, { kind, metadata }, act) {
    this.world.time.after(this.world.chance.between(least, most), () => {
      const now = this.server.get(kind, metadata.namespace, metadata.name);
      if (now?.metadata.uid === metadata.uid && now.metadata.generation === metadata.generation) act(now);
    });
  }

  #roll(app) {
    const [image, { namespace }] = [imageOf(app), app.metadata];
    this.#later(10, 500, app, (now) => this.#report(now, statusOf(now, false)));
    if (isBad(image)) return this.#later(20_000, 90_000, app, (now) => this.#report(now, pastDeadline(now)));
    this.#later(600, 15_000, app, (now) => {
      this.serving.set(namespace, image);
      this.pods.set(namespace, now.spec.replicas);
      this.#report(now, statusOf(now, true));
    });
  }

  #runJob(job) {
    if (job.spec.ttlSecondsAfterFinished !== undefined && hasEnded(job)) {
      return this.#later(10, 2000, job, (now) => this.server.delete(now, MANAGER));
    }
    const failed = { failed: 1, conditions: [{ type: 'Failed', status: 'True', reason: 'BackoffLimitExceeded' }] };
    this.#later(500, 20_000, job, (now) => {
      this.#report(now, imageOf(job).startsWith('bad-job') ? failed : statusOf(now, true));
      if (now.spec.ttlSecondsAfterFinished !== undefined)
        this.server.delete(this.server.get('Job', now.metadata.namespace, now.metadata.name), MANAGER);
    });
  }
}

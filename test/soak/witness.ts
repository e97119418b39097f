import { CANARY, imageOf, isBad } from './model.ts';

/** Judges each workload as the stand-in kubelet meets it, since a wrong one may be gone again by the next audit. */
export class Witness {
  broken;
  badCanaries = new Set();
  /** By app and image, the UID of its Job. */
  runs = new Map();

  /** The options for one member's stand-in kubelet. */
  on(member) {
    return {
      stuck: (object) => {
        if (!isBad(object)) return false;
        if (member !== CANARY) this.broken ??= `${imageOf(object)} passed the canary, and reached ${member}`;
        this.badCanaries.add(imageOf(object));
        return true;
      },
      ready: (object) => {
        const { name, uid, annotations } = object.metadata;
        if (!object.spec.template) return true;
        const id = `${name} at ${imageOf(object)}`;
        if (object.kind === 'Job') {
          if ((this.runs.get(id) ?? uid) !== uid) this.broken ??= `The Job of ${id} ran twice`;
          this.runs.set(id, uid);
        } else if (annotations?.['berth.dev/depends-on'] && !this.runs.has(id)) {
          this.broken ??= `${id} reached ${member} before its Job had run`;
        }
        return true;
      },
    };
  }
}

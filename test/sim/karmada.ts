import { pathOf } from '../../src/sandbox/sandbox.ts';
import { installKinds, standInControllers } from '../e2e/karmada-stand-in.ts';

/** Runs the stand-in for Karmada on the simulated hub. It fills `sent` with each cluster and image that it would send. */
export async function startKarmada(server, sent) {
  const call = async (method, path, object, type) => {
    const request = { method, path, headers: { 'content-type': type }, body: JSON.stringify(object) };
    const { status, body } = server.handle(request);
    if (status >= 300) throw new Error(body.message);
    return body;
  };
  const hub = {
    get: (path) => call('GET', path),
    apply: (object, { manager = 'kubectl' } = {}) =>
      call('PATCH', `${pathOf(object)}?fieldManager=${manager}`, object, 'application/apply-patch+yaml'),
    merge: (path, patch) => call('PATCH', path, patch),
    remove: (path) => call('DELETE', path, {}),
  };
  await installKinds(hub);
  standInControllers(hub, sent);
}

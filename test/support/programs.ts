import fs from 'node:fs';
import path from 'node:path';
import { digest } from '../../src/api/object.ts';
import { cacheFolder, condaCreate, findConda, lockCache } from '../../src/sandbox/tools.ts';

const onLinux = (...packages) => (process.platform === 'linux' ? packages : []);

/** Programs that only the tests use. Each is kept with the rest of its conda environment. */
export const ENVIRONMENTS = {
  shell: ['openssh', 'openssl', 'bash', ...onLinux('nss_wrapper')],
  prometheus: ['prometheus'],
  gnupg: ['gnupg'],
  // The package does not declare the libraries that Firefox loads.
  firefox: ['firefox', ...onLinux('gtk3', 'alsa-lib', 'dbus', 'fonts-conda-forge')],
};

/** A folder of the cache, which `fill` makes once. It is made in place, since what is installed records its own path. */
export async function cached(name, fill) {
  const folder = path.join(path.dirname(cacheFolder()), 'test', name);
  const complete = path.join(folder, '.complete');
  if (fs.existsSync(complete)) return folder;
  const lock = await lockCache(cacheFolder());
  try {
    if (fs.existsSync(complete)) return folder;
    fs.rmSync(folder, { recursive: true, force: true });
    fs.mkdirSync(path.dirname(folder), { recursive: true });
    await fill(folder);
    fs.writeFileSync(complete, '');
    return folder;
  } finally {
    lock.release();
  }
}

/** The folder of one of `ENVIRONMENTS`, which is fetched if it is not in the cache. */
export function environment(name) {
  const packages = ENVIRONMENTS[name];
  return cached(`${name}-${digest(packages.join(' '), 8)}`, (prefix) => {
    const conda = findConda();
    if (!conda) {
      throw new Error(
        `The tests fetch ${packages[0]} from conda-forge. Put micromamba, mamba or conda on PATH, ` +
          'or run `npm run test:quick`, which needs no download.',
      );
    }
    console.error(`Fetching ${packages.join(', ')} from conda-forge.`);
    return condaCreate(conda, prefix, packages);
  });
}

import fs from 'node:fs/promises';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';

const urlOf = (file) => JSON.stringify(pathToFileURL(file).href);

/** Each module goes on finding files, libraries and workers from where it was built. */
const keepLocations = {
  name: 'keep-locations',
  setup(bundler) {
    bundler.onLoad({ filter: /\.m?js$/ }, async ({ path: file }) => ({
      contents: (await fs.readFile(file, 'utf8')).replaceAll('import.meta.url', urlOf(file)),
    }));
  },
};

/** Lets the bundler drop the generated Kubernetes API clients, which are 14 MB and which nothing calls. */
const dropUnusedClients = {
  name: 'drop-unused-clients',
  setup(bundler) {
    bundler.onResolve({ filter: /^\..*\.js$/ }, ({ path: name, resolveDir }) =>
      resolveDir.includes(path.join('@kubernetes', 'client-node', 'dist'))
        ? { path: path.join(resolveDir, name), sideEffects: false }
        : undefined,
    );
  },
};

/**
 * Joins a built command and its libraries into a few files in `outdir`, and gives the one to start. The tests start
 * Berth hundreds of times, and most of a start goes on loading some 1,500 modules one by one.
 */
export async function bundle(entry, outdir) {
  await build({
    entryPoints: { main: entry },
    outdir,
    outExtension: { '.js': '.mjs' },
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    // For CommonJS libraries, which load Node's own modules with it.
    banner: { js: `const require = process.getBuiltinModule('module').createRequire(${urlOf(entry)});` },
    // The library's index would keep all of it.
    alias: { '@kubernetes/client-node': '@kubernetes/client-node/dist/config.js' },
    plugins: [keepLocations, dropUnusedClients],
    logLevel: 'error',
  });
  return path.join(outdir, 'main.mjs');
}

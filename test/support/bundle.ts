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

/**
 * Joins a built command and its libraries into a few files in `outdir`, and gives the one to start. The tests start
 * Berth hundreds of times, and much of a start goes on loading the libraries' modules one by one.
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
    plugins: [keepLocations],
    logLevel: 'error',
  });
  return path.join(outdir, 'main.mjs');
}

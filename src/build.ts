// What `npm run build` does after the compiler.
import { rm } from 'node:fs/promises';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { build, type Plugin } from 'esbuild';
import { writeAssets } from './web/bundle.ts';

/** The library does not say that its modules have no side effects, so a bundler would keep them all. */
const dropUnusedClients: Plugin = {
  name: 'drop-unused-clients',
  setup(bundler) {
    bundler.onResolve({ filter: /^\..*\.js$/ }, ({ path: name, resolveDir }) =>
      resolveDir.includes(path.join('@kubernetes', 'client-node', 'dist'))
        ? { path: path.join(resolveDir, name), sideEffects: false }
        : undefined,
    );
  },
};

const built = (file: string) => fileURLToPath(new URL(file, import.meta.url));
const IN_PLACE = { allowOverwrite: true, bundle: true, format: 'esm', platform: 'node', logLevel: 'error' } as const;

const library = built('kube/kubeconfig-library.js');
await build({
  ...IN_PLACE,
  entryPoints: [library],
  outfile: library,
  // For CommonJS libraries, which load Node's own modules with it.
  banner: { js: "const require = process.getBuiltinModule('module').createRequire(import.meta.url);" },
  plugins: [dropUnusedClients],
});

// Loading hundreds of modules one by one is a third of a start. The chunks lie as deep in dist as the modules do, so
// a path from `import.meta.url` that first goes up still holds.
await rm(built('chunks'), { recursive: true, force: true });
await build({
  ...IN_PLACE,
  entryPoints: ['cli/main.js', 'cli/preview-worker.js'].map(built),
  outdir: built('.'),
  outbase: built('.'),
  chunkNames: 'chunks/[name]-[hash]',
  splitting: true,
  packages: 'external',
});

await writeAssets();

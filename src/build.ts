// What `npm run build` does after the compiler.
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

const library = fileURLToPath(new URL('kube/kubeconfig-library.js', import.meta.url));
await build({
  entryPoints: [library],
  outfile: library,
  allowOverwrite: true,
  bundle: true,
  format: 'esm',
  platform: 'node',
  // For CommonJS libraries, which load Node's own modules with it.
  banner: { js: "const require = process.getBuiltinModule('module').createRequire(import.meta.url);" },
  plugins: [dropUnusedClients],
  logLevel: 'error',
});
await writeAssets();

// Installs just enough of Berth for `berth preview`, in a new folder: node scripts/install-preview.mjs FOLDER
// It leaves out the development tools and the daemon's libraries, and strips types without checking them.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { createRequire } from 'node:module';
import path from 'node:path';
import { fileURLToPath } from 'node:url';

/** A preview loads none of these, and they are most of a full install. */
const LEFT_OUT = ['@kubernetes/client-node', 'chokidar', 'node-cron', 'openpgp', 'pino', 'prom-client'];

const [given] = process.argv.slice(2);
if (!given || (fs.existsSync(given) && fs.readdirSync(given).length > 0)) {
  console.error('Name a new or empty folder to install into.');
  process.exit(2);
}
const source = (file) => fileURLToPath(new URL(`../${file}`, import.meta.url));
const target = (file) => path.resolve(given, file);

const { name, version, type, dependencies, devDependencies } = JSON.parse(fs.readFileSync(source('package.json')));
const needed = Object.entries(dependencies).filter(([library]) => !LEFT_OUT.includes(library));
const manifest = {
  name,
  version,
  type,
  dependencies: { ...Object.fromEntries(needed), esbuild: devDependencies.esbuild },
};
fs.mkdirSync(given, { recursive: true });
fs.writeFileSync(target('package.json'), JSON.stringify(manifest));
// npm takes what the manifest needs from the whole lock, at the same versions and checksums.
fs.copyFileSync(source('package-lock.json'), target('package-lock.json'));
const flags = ['--include=optional', '--ignore-scripts', '--prefer-offline', '--no-audit', '--no-fund'];
execFileSync('npm', ['ci', ...flags], { cwd: given, stdio: 'inherit' });

await createRequire(target('package.json'))('esbuild').build({
  entryPoints: [source('src/cli/main.ts')],
  outdir: target('dist/cli'),
  bundle: true,
  // Other commands' code then stays unloaded, and so do the libraries that were left out.
  splitting: true,
  packages: 'external',
  format: 'esm',
  platform: 'node',
});

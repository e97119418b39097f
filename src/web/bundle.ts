import { readFile, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';

export interface PageAssets {
  readonly script: string;
  readonly style: string;
}

const BUILT = new URL('../web/assets.json', import.meta.url);
/** The same folder from `src/web` and from `dist/web`. */
const SOURCE = fileURLToPath(new URL('../../src/web/app/', import.meta.url));

/** The browser's code with Preact, as one script and one style sheet. */
async function bundle(): Promise<PageAssets> {
  // Only a checkout has these two, and only a checkout comes here.
  const require = createRequire(import.meta.url);
  const esbuild: typeof import('esbuild') = require('esbuild');
  const licence = await readFile(require.resolve('preact/package.json').replace(/package\.json$/, 'LICENSE'), 'utf8');
  const { outputFiles } = await esbuild.build({
    absWorkingDir: SOURCE,
    entryPoints: ['main.tsx', 'style.css'],
    outdir: 'out',
    write: false,
    bundle: true,
    minify: true,
    target: 'es2022',
    footer: { js: `/* Includes Preact.\n${licence}*/` },
  });
  await esbuild.stop();
  const textOf = (extension: string) => outputFiles.find(({ path }) => path.endsWith(extension))?.text ?? '';
  return { script: textOf('.js'), style: textOf('.css') };
}

/** The last step of `npm run build`. */
export async function writeAssets(): Promise<void> {
  await writeFile(BUILT, JSON.stringify(await bundle()));
}

let assets: Promise<PageAssets> | undefined;

/** What the build left. When Berth runs from source there is none, so it is bundled at first use. */
export function pageAssets(): Promise<PageAssets> {
  assets ??= readFile(BUILT, 'utf8').then(JSON.parse, bundle);
  return assets;
}

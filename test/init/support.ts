import fs from 'node:fs';
import path from 'node:path';
import { parseYaml } from '../../src/api/yaml.ts';
import { run, runJson } from '../cli/run.ts';
import { scratchFolder } from '../support/files.ts';

export const REPO = 'https://git.example.com/shop/fleet';
export const ref = (name) => `\${${name}}`;

export const config = (name, data = {}, metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, ...metadata },
  data,
});

/** Runs `berth init` on these files, or in this folder. */
export async function init(files, ...args) {
  const folder = typeof files === 'string' ? files : scratchFolder(files);
  const result = await run('init', folder, ...args);
  const read = (file) => fs.readFileSync(path.join(folder, file), 'utf8');
  const render = async (cluster) => (await runJson('render', folder, '--cluster', cluster)).items;
  return {
    ...result,
    folder,
    read,
    render,
    plan: () => run('plan', folder),
    sources: () => parseYaml(read('berth.yaml')).sources,
    clusters: () => fs.readdirSync(path.join(folder, 'berth/clusters')).map((file) => path.basename(file, '.yaml')),
    /** What a cluster gets, as `namespace/name` with each object's data. */
    dataOn: async (cluster) =>
      Object.fromEntries(
        (await render(cluster)).map(({ metadata, data = {} }) => [`${metadata.namespace}/${metadata.name}`, data]),
      ),
  };
}

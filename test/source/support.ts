import { formatProblem } from '../../src/api/problem.ts';
import { pathWithTools } from '../../src/sandbox/tools.ts';
import { folderTree } from '../../src/source/folder.ts';
import { Reader } from '../../src/source/reader.ts';
import { scratchFolder } from '../support/files.ts';

const SEED = Number(process.env.FUZZ_SEED ?? 4);
/** FUZZ_SCALE multiplies the number of runs. */
export const runs = (count) => ({ seed: SEED, numRuns: count * Number(process.env.FUZZ_SCALE ?? 1) });

export async function useBuildTools() {
  process.env.PATH = await pathWithTools(['kustomize', 'helm']);
}

/** A tree of files held in memory. A value is text, bytes or a link `{ to }`. */
export function treeOf(files) {
  const bytesOf = (content) => Buffer.from(content.to ?? content);
  const entries = Object.entries(files).map(([path, content]) => ({
    path,
    type: content.to ? 'symlink' : 'file',
    id: bytesOf(content).toString('base64'),
  }));
  return { list: async () => entries, read: async ({ path }) => bytesOf(files[path]) };
}

export const read = (files, { folder, inForce, ...options } = {}) =>
  new Reader(options).read(treeOf(files), { folder, inForce });
export const readFolder = (files, options) => new Reader(options).read(folderTree(scratchFolder(files)));

export const objectsOf = ({ objects }) => objects.map(({ object }) => object);
export const namesOf = ({ objects }) => objects.map(({ object }) => object.metadata.name).sort();
export const problemsOf = ({ problems }) => problems.map(formatProblem);
export const errorsOf = ({ problems }) => problems.filter(({ severity }) => severity === 'error').map(formatProblem);

export const configMap = (name, rest = '') => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n${rest}`;

export const deployment = (name, replicas = 2) => `apiVersion: apps/v1
kind: Deployment
metadata:
  name: ${name}
spec:
  replicas: ${replicas}
  template:
    spec:
      containers:
        - name: app
          image: app:1
          resources:
            requests: {cpu: 250m}
`;

/** `placement` starts on line 10. */
export const policy = (placement) => `apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: web
  namespace: shop
spec:
  resourceSelectors:
    - {apiVersion: apps/v1, kind: Deployment}
  placement:
    ${placement}
`;

export const utf16 = (text) => Buffer.from(`\ufeff${text}`, 'utf16le');

/** The ways in which editors and people save the same YAML. */
export const SAVED_AS = {
  CRLF: (text) => text.replaceAll('\n', '\r\n'),
  'a byte order mark': (text) => `\ufeff${text}`,
  'UTF-16 and CRLF': (text) => utf16(text.replaceAll('\n', '\r\n')),
  'big-endian UTF-16': (text) => utf16(text).swap16(),
  comments: (text) => `# Grüße\n\n${text.replace(/^(\w+:)$/gm, '# note\n$1 # note')}# end`,
  'stray ---': (text) => `---\n--- # note\n${text.replace(/^---$/gm, '---\n\n--- # note')}---\n\n---`,
};

/** Reads `files` as the commit in force, and then the same with `edits`, in which null deletes a file. */
export async function readChange(files, edits) {
  const reader = new Reader();
  const edited = Object.entries({ ...files, ...edits }).filter(([, content]) => content !== null);
  return reader.read(treeOf(Object.fromEntries(edited)), { inForce: await reader.read(treeOf(files)) });
}

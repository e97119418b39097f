import { parseFragment, splitDocuments } from './yaml/documents.ts';
import { YamlError } from './yaml/limits.ts';

export { toYaml, toYamlDocuments } from './yaml/print.ts';

/** Reads one document as kubectl would; null if there is none. An error gives the line and never quotes the text. */
export function parseYaml(text: string): unknown {
  const [first, second] = splitDocuments(text);
  if (second) throw new YamlError(second.line, 'A second document starts here, but only one is expected.');
  return first ? parseFragment(first).value : null;
}

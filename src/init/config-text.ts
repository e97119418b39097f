import type { Config } from '../api/config.ts';
import { isRecord } from '../api/object.ts';
import { jsonAsYaml } from '../api/yaml/print.ts';
import { toYaml } from '../api/yaml.ts';
import { scrubUrls } from '../lib/redact.ts';
import { printable } from '../report/document.ts';
import type { Remarks } from './proposal.ts';
import type { SettledSource } from './settle.ts';

export interface ConfigDraft {
  readonly madeFrom: string;
  readonly ignore: readonly string[];
  readonly sources: readonly SettledSource[];
  readonly kinds?: Config['kinds'];
  readonly notCarried: ReturnType<Remarks['list']>;
}

const WIDTH = 116;

const prefixed = (text: string, prefix: string) => text.replace(/^(?=.)/gm, prefix);

/** One line for as long as it fits. No character of a name can end the comment. */
function comment(text: string, indent = ''): string {
  const lines = printable(text).match(new RegExp(`\\S.{0,${WIDTH - indent.length}}(?= |$)|\\S+`, 'g')) ?? [];
  return lines.map((line) => `#${indent} ${line}\n`).join('');
}

function inOneLine(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(inOneLine).join(', ')}]`;
  if (!isRecord(value)) return /^[\w./-]+$/.test(toYaml([value]).slice(2, -1)) ? String(value) : jsonAsYaml(value);
  const entries = Object.entries(value).filter(([, item]) => item !== undefined);
  return `{${entries.map(([key, item]) => `${inOneLine(key)}: ${inOneLine(item)}`).join(', ')}}`;
}

function fieldText(field: string, value: unknown): string {
  if (field === 'omit' && Array.isArray(value))
    return `omit:\n${value.map((item) => `  - ${inOneLine(item)}\n`).join('')}`;
  return ['clusters', 'dependsOn'].includes(field) ? `${field}: ${inOneLine(value)}\n` : toYaml({ [field]: value });
}

function sourceText({ source, proposed: { subject, file }, refusal }: SettledSource): string {
  const fields = Object.entries(source).map(([field, value]) => fieldText(field, value));
  const item = prefixed(fields.join(''), '  ').replace(/^ /, '-');
  const heading = comment(`${subject}${file ? `, in ${file}` : ''}${refusal ? `. ${refusal}` : ''}`);
  // An address with a password is one reason for a refusal.
  return prefixed(heading + (refusal ? prefixed(scrubUrls(item), '# ') : item), '  ');
}

export function configText({ madeFrom, ignore, sources, kinds = [], notCarried }: ConfigDraft): string {
  const lost = notCarried.map(
    ({ sentence, subjects }) => comment(sentence) + subjects.map((one) => comment(one, '    ')).join(''),
  );
  return [
    comment(`Written by berth init, from this repository's ${madeFrom}. It is yours to edit.`),
    ignore.length > 0 &&
      comment('What is read besides the sources. Clusters and policies belong there.') + toYaml({ ignore }),
    sources.length > 0 && `sources:\n${sources.map(sourceText).join('\n')}`,
    kinds.length > 0 && toYaml({ kinds }),
    lost.length > 0 && `# Not carried over\n#\n${lost.join('')}`,
  ]
    .filter(Boolean)
    .join('\n');
}

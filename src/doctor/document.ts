import { groupBy } from '../lib/collections.ts';
import { type Block, command, list, paragraph, section, state, type Tone } from '../report/document.ts';
import { counted } from '../report/words.ts';
import type { Diagnosis, PolicyRule } from './diagnosis.ts';

const TONES: Record<Diagnosis['state'], Tone> = { ok: 'good', skipped: 'quiet', warning: 'warn', error: 'bad' };

export const countOf = (diagnoses: readonly Diagnosis[], wanted: Diagnosis['state']): number =>
  diagnoses.filter((one) => one.state === wanted).length;

/** An item of a role's `rules`, ready to paste. */
const ruleText = (rule: PolicyRule): string =>
  `- {${Object.entries(rule)
    .map(([field, values]) => `${field}: ${JSON.stringify(values).replaceAll(',', ', ')}`)
    .join(', ')}}`;

const headingOf = ({ check, cluster }: Diagnosis): string =>
  check.replace(/^./, (letter) => letter.toUpperCase()) + (cluster ? ` ${cluster}` : '');

export function doctorDocument(diagnoses: readonly Diagnosis[]): Block[] {
  const sections = Array.from(groupBy(diagnoses, headingOf), ([heading, own]) => {
    const line = ({ state: word, message, remedy }: Diagnosis) => [
      state(TONES[word], `${word}:`),
      ` ${remedy ? `${message.replace(/\.?$/, '.')} ${remedy}` : message}`,
    ];
    const withRules = own.filter(({ rules }) => rules);
    return section(
      heading,
      list(
        'finding',
        own.filter(({ rules }) => !rules),
        line,
      ),
      ...withRules.map((one) => [
        ...list('finding', [one], line),
        ...(one.rules ?? []).map((rule) => command(ruleText(rule))),
      ]),
    );
  });
  const [errors, warnings] = [countOf(diagnoses, 'error'), countOf(diagnoses, 'warning')];
  const verdict = errors > 0 ? state('bad', counted(errors, 'error')) : state('good', 'No errors');
  return [...sections.flat(), paragraph(verdict, `, ${counted(warnings, 'warning')}. Nothing was written.`)];
}

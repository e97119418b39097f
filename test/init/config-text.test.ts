import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseYaml } from '../../src/api/yaml.ts';
import { configText } from '../../src/init/config-text.ts';
import { runs } from '../source/support.ts';

test('whatever a repository names, berth.yaml reads back as it was meant, and a comment stays one', () => {
  const pieces = fc.constantFrom(...'\n\r\t #:-{}[],"\'\u2028\u0085é', 'yes', '1.10', 'a', 'sources:', '---');
  const text = fc.array(pieces, { maxLength: 8 }).map((parts) => parts.join(''));
  fc.assert(
    fc.property(text, text, (a, b) => {
      const source = {
        name: a,
        clusters: { labelSelector: { matchLabels: { [a]: b } } },
        kustomize: { patches: [{ patch: b }] },
        omit: [{ name: b }],
      };
      const proposed = { subject: a, file: b };
      const written = configText({
        madeFrom: a,
        ignore: [b],
        sources: [
          { source, proposed },
          { source, proposed, refusal: `Why ${b}` },
        ],
        notCarried: [{ sentence: a, subjects: [b] }],
      });
      expect(parseYaml(written)).toEqual({ ignore: [b], sources: [source] });
    }),
    runs(500),
  );
});

import fc from 'fast-check';

const SYNTAX = [
  ...'"\'`\\\n\r\t\0#{}()[]|.*+?^$=~, \u2028\ufffd\u0085',
  '\\E',
  '\\x22',
  '$&',
  `\${cluster.name}`,
  '"} or up{a="',
];

/** Text that a label or an annotation could have, with much of PromQL's syntax in it. */
export const labelText = fc.string({
  unit: fc.oneof(fc.constantFrom(...SYNTAX), fc.string({ unit: 'binary', minLength: 1, maxLength: 1 })),
  maxLength: 8,
});

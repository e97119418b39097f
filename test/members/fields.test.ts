import { expect, test } from 'vitest';
import { covers } from '../../src/members/fields.ts';

test.each([
  [{ volumeName: '' }, true],
  [{ caBundle: '' }, true],
  [{ rules: [] }, true],
  [{ volumeName: 'chosen' }, false],
  [{ storageClassName: '' }, false],
])('when another writer takes %j, the object is intact: %s', (taken, intact) => {
  expect(covers({ 'f:spec': { 'f:size': {} } }, { spec: { size: 1, ...taken } })).toBe(intact);
});

import { afterAll } from 'vitest';
import { removeScratch } from './files.ts';

// Vitest ends its workers without an exit event.
afterAll(removeScratch);

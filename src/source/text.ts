import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';

/** UTF-8, unless a byte order mark says otherwise. */
export const decode = (bytes: Uint8Array): string => legacyHookDecode(bytes);

import { type ClientOptions, ForgeClient } from './client.ts';
import { githubStyle } from './github.ts';
import type { Forge, ForgeAddress } from './types.ts';

const RIGHTS = 'The token needs the scopes write:repository, write:issue and read:user.';

export function gitea(address: ForgeAddress, options: ClientOptions): Forge {
  return githubStyle(address, new ForgeClient((token) => ({ authorization: `token ${token}` }), RIGHTS, options));
}

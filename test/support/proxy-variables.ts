import { vi } from 'vitest';

const NAMES = ['HTTP_PROXY', 'HTTPS_PROXY', 'ALL_PROXY', 'NO_PROXY'].flatMap((name) => [name, name.toLowerCase()]);
/** Loopback, and the names that are reserved for examples. */
const OWN_HOSTS = 'localhost,127.0.0.1,::1,.test,.invalid,.example,example.com';

/** Keeps the machine's proxy away from whatever a test starts or names. Downloads of programs may still need it. */
export function bypassMachineProxy() {
  const exempt = process.env.NO_PROXY || process.env.no_proxy || '';
  if (exempt === '*' || exempt.startsWith(OWN_HOSTS)) return;
  for (const name of ['NO_PROXY', 'no_proxy']) process.env[name] = exempt ? `${OWN_HOSTS},${exempt}` : OWN_HOSTS;
}

/** These variables and none of the machine's, for this process and its children. */
export function useProxies(variables) {
  for (const name of NAMES) vi.stubEnv(name, variables[name]);
}

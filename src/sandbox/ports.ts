import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { createServer } from 'node:net';

export const LOOPBACK = '127.0.0.1';

// Below the range that systems hand out by themselves, so nothing takes the port of a server that is restarting.
const FIRST_PORT = 20_000;
const LAST_PORT = 30_000;

export interface Claim {
  readonly port: number;
  release(): void;
}

/** A lock between processes: a bound UDP socket, which the system frees however its owner ends. */
export function claim(port: number): Promise<Claim | undefined> {
  return new Promise((resolve, reject) => {
    const socket = createSocket('udp4').unref();
    socket.once('error', (error: NodeJS.ErrnoException) => {
      socket.close();
      if (error.code === 'EADDRINUSE') resolve(undefined);
      else reject(error);
    });
    socket.bind({ port, address: LOOPBACK, exclusive: true }, () => resolve({ port, release: () => socket.close() }));
  });
}

/** A free TCP port that no other sandbox takes until it is released, even while nothing listens on it. */
export async function reservePort(): Promise<Claim> {
  for (let attempt = 0; attempt < 100; attempt++) {
    const lock = await claim(randomInt(FIRST_PORT, LAST_PORT));
    if (lock && (await isFree(lock.port))) return lock;
    lock?.release();
  }
  throw new Error(`Found no free port on ${LOOPBACK} between ${FIRST_PORT} and ${LAST_PORT}.`);
}

function isFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer().once('error', () => resolve(false));
    server.listen(port, LOOPBACK, () => server.close(() => resolve(true)));
  });
}

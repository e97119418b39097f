import { once } from 'node:events';
import net, { type AddressInfo } from 'node:net';
import { LOOPBACK } from '../src/sandbox/ports.ts';

/** Puts a loopback server at a distance. It passes bytes on unread, so TLS pays for its handshake too. */
export class DelayProxy {
  readonly #sockets = new Set<net.Socket>();
  readonly #server = net.createServer({ noDelay: true }, (client) => this.#join(client));

  constructor(
    private readonly port: number,
    public roundTripMs: number,
  ) {}

  async listen(): Promise<string> {
    await once(this.#server.listen(0, LOOPBACK), 'listening');
    return `https://${LOOPBACK}:${(this.#server.address() as AddressInfo).port}`;
  }

  async stop(): Promise<void> {
    this.#server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  #join(client: net.Socket): void {
    const server = net.connect({ port: this.port, host: LOOPBACK, noDelay: true });
    // TCP's own handshake takes a round trip before the first byte can leave.
    this.#carry(client, server, performance.now() + this.roundTripMs);
    this.#carry(server, client, 0);
  }

  #carry(from: net.Socket, to: net.Socket, opensAt: number): void {
    let last: Promise<unknown> = Promise.resolve();
    const later = (deliver: () => void) => {
      const wait = Math.max(0, opensAt - performance.now()) + this.roundTripMs / 2;
      const due = wait > 0 ? new Promise((resolve) => setTimeout(resolve, wait)) : undefined;
      last = last.then(() => due).then(deliver);
    };
    this.#sockets.add(from);
    from.on('data', (chunk) => later(() => to.write(chunk)));
    from.on('error', () => {});
    from.on('close', () => {
      this.#sockets.delete(from);
      later(() => to.end());
    });
  }
}

import { generateKeyPairSync, randomUUID, verify } from 'node:crypto';
import path from 'node:path';
import { json } from 'node:stream/consumers';
import { scratchFolder } from '../support/files.ts';

export const APP_ID = '4711';
const HOUR_MS = 3_600_000;

export function appKey() {
  const { privateKey, publicKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const pem = privateKey.export({ type: 'pkcs1', format: 'pem' });
  return { publicKey, pem, file: path.join(scratchFolder({ 'app.pem': pem }), 'app.pem') };
}

/**
 * A stand-in for the routes by which GitHub Enterprise Server gives an App its tokens. It verifies the JWT: RS256, the
 * App as issuer, and at most ten minutes to live. A token ends after an hour, and opens only the repositories asked for.
 */
export function appStandIn(key, owners = ['acme']) {
  const app = { key, issued: [] };

  function isApp(authorization = '') {
    const [header, claims, signature = ''] = authorization.replace(/^Bearer /, '').split('.');
    const signed = Buffer.from(`${header}.${claims}`);
    if (!verify('RSA-SHA256', signed, app.key.publicKey, Buffer.from(signature, 'base64url'))) return false;
    const [{ alg }, { iss, iat, exp }] = [header, claims].map((part) => JSON.parse(Buffer.from(part, 'base64url')));
    const now = Date.now() / 1000;
    return alg === 'RS256' && iss === Number(APP_ID) && iat <= now && exp > now && exp <= now + 600;
  }

  /** For `standIn`'s `intercept`. */
  app.intercept = async (request, reply) => {
    const line = `${request.method} ${request.url}`;
    const [, owner] = /^GET \/api\/v3\/repos\/([^/]+)\/[^/]+\/installation$/.exec(line) ?? [];
    const [, id] = /^POST \/api\/v3\/app\/installations\/(\d+)\/access_tokens$/.exec(line) ?? [];
    if (!owner && !id) return false;
    if (!isApp(request.headers.authorization)) return reply(401, { message: 'A JSON web token could not be decoded' });
    if (owner) return owners.includes(owner) ? reply(200, { id: owners.indexOf(owner) + 1 }) : reply(404);
    const { repositories } = await json(request);
    const token = { token: `ghs_${randomUUID()}`, expires_at: new Date(Date.now() + HOUR_MS).toISOString() };
    app.issued.push({ ...token, owner: owners[id - 1], repositories });
    return reply(201, token);
  };

  app.opens = (given, project) => {
    const found = app.issued.find(({ token, expires_at }) => token === given && Date.parse(expires_at) > Date.now());
    const [owner, name] = project.split('/');
    return found?.owner === owner && (found.repositories?.includes(name) ?? true);
  };
  return app;
}

import { generateKeyPairSync, randomBytes } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { SandboxClient, type ServerAccess } from './client.ts';
import { OwnedProcess } from './owned.ts';
import { LOOPBACK } from './ports.ts';

const START_TIMEOUT_MS = 150_000;

const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [
    { level: 'None', users: ['system:apiserver'] },
    { level: 'Metadata', verbs: ['create', 'update', 'patch', 'delete', 'deletecollection'] },
  ],
};

// Each of these leaves work for a controller, and none runs here.
const DISABLED_ADMISSION = ['ServiceAccount', 'StorageObjectInUseProtection', 'TaintNodesByCondition'];

// Each watch cache costs CPU even while it is empty. These kinds are still served, straight from etcd.
const UNCACHED = Object.entries({
  '': 'endpoints limitranges persistentvolumes podtemplates replicationcontrollers resourcequotas serviceaccounts',
  '.admissionregistration.k8s.io':
    'mutatingwebhookconfigurations validatingadmissionpolicies validatingadmissionpolicybindings validatingwebhookconfigurations',
  '.apiregistration.k8s.io': 'apiservices',
  '.apps': 'controllerrevisions replicasets',
  '.certificates.k8s.io': 'certificatesigningrequests',
  '.flowcontrol.apiserver.k8s.io': 'flowschemas prioritylevelconfigurations',
  '.networking.k8s.io': 'ingressclasses ipaddresses networkpolicies servicecidrs',
  '.node.k8s.io': 'runtimeclasses',
  '.policy': 'poddisruptionbudgets',
  '.rbac.authorization.k8s.io': 'clusterrolebindings clusterroles rolebindings roles',
  '.resource.k8s.io': 'deviceclasses resourceclaims resourceclaimtemplates resourceslices',
  '.scheduling.k8s.io': 'priorityclasses',
  '.storage.k8s.io':
    'csidrivers csinodes csistoragecapacities storageclasses volumeattachments volumeattributesclasses',
}).flatMap(([group, resources]) => resources.split(' ').map((resource) => resource + group));

export interface Write {
  readonly verb: string;
  readonly uri: string;
  readonly user: string;
  readonly userAgent: string;
  readonly code: number;
}

interface ServerSettings {
  readonly name: string;
  readonly program: string;
  readonly dir: string;
  readonly port: number;
  readonly etcd: string;
  readonly address: string;
}

/** One real kube-apiserver, with its own certificate, keys and administrator's token. */
export class Server extends SandboxClient implements ServerAccess {
  readonly name: string;
  readonly url: string;
  readonly token = randomBytes(16).toString('hex');
  /** A file whose one context has the server's name. */
  readonly kubeconfig: string;
  /** What the stand-in kubelet gives this server's load balancers. */
  readonly address: string;
  #ca?: string;
  #process?: OwnedProcess;

  constructor(private readonly settings: ServerSettings) {
    super(() => this);
    this.name = settings.name;
    this.address = settings.address;
    this.url = `https://${LOOPBACK}:${settings.port}`;
    this.kubeconfig = this.#file('kubeconfig');
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    fs.mkdirSync(settings.dir);
    fs.writeFileSync(this.#file('accounts.key'), privateKey.export({ type: 'sec1', format: 'pem' }));
    fs.writeFileSync(this.#file('tokens.csv'), `${this.token},admin,admin,system:masters\n`);
    fs.writeFileSync(this.#file('audit-policy.json'), JSON.stringify(AUDIT_POLICY));
  }

  /** The server makes its certificate when it first starts, and writes the key last. */
  get ca(): string {
    fs.accessSync(this.#file('apiserver.key'));
    this.#ca ??= fs.readFileSync(this.#file('apiserver.crt'), 'utf8');
    return this.#ca;
  }

  /** Resolves once the server is ready. After `kill` it has the same data, address and credentials. */
  async start(): Promise<void> {
    if (!this.#process?.running) {
      this.#process = new OwnedProcess(this.settings.program, this.#flags(), this.#file('kube-apiserver.log'));
    }
    const ready = async () => (await this.get('/readyz')) && this.get('/api/v1/namespaces/default');
    await this.#process.until(`the API server of ${this.name}`, ready, START_TIMEOUT_MS);
    writeKubeconfig(this.kubeconfig, [this]);
  }

  async kill(): Promise<void> {
    await this.#process?.stop();
    this.disconnect();
  }

  /** Leaves connections open and unanswered, as a lost network does. */
  freeze(): void {
    this.#process?.signal('SIGSTOP');
  }

  thaw(): void {
    this.#process?.signal('SIGCONT');
  }

  /** Every mutating request so far, refused ones too, from the audit log. The server's own are left out. */
  async writes(): Promise<Write[]> {
    const file = this.#file('audit.log');
    const lines = fs.existsSync(file) ? (await fs.promises.readFile(file, 'utf8')).split('\n') : [];
    // What follows the last line break is still being written.
    return lines.slice(0, -1).map((line) => {
      const { verb, requestURI, user, userAgent = '', responseStatus } = JSON.parse(line);
      return { verb, uri: requestURI, user: user.username ?? '', userAgent, code: responseStatus?.code };
    });
  }

  #file(name: string): string {
    return path.join(this.settings.dir, name);
  }

  #flags(): string[] {
    const { dir, port, etcd } = this.settings;
    return Object.entries({
      'etcd-servers': etcd,
      'etcd-prefix': `/${this.name}`,
      'bind-address': LOOPBACK,
      'advertise-address': LOOPBACK,
      'secure-port': port,
      'cert-dir': dir,
      'endpoint-reconciler-type': 'none',
      // On loopback, so that a webhook or an APIService can never make the server dial out.
      'service-cluster-ip-range': '127.64.0.0/16',
      'authorization-mode': 'RBAC',
      'token-auth-file': this.#file('tokens.csv'),
      'service-account-issuer': this.url,
      'service-account-key-file': this.#file('accounts.key'),
      'service-account-signing-key-file': this.#file('accounts.key'),
      'disable-admission-plugins': DISABLED_ADMISSION.join(','),
      'watch-cache-sizes': UNCACHED.map((resource) => `${resource}#0`).join(','),
      'audit-policy-file': this.#file('audit-policy.json'),
      'audit-log-path': this.#file('audit.log'),
      'audit-log-maxsize': 10_000,
    }).map(([flag, value]) => `--${flag}=${value}`);
  }
}

export function writeKubeconfig(file: string, servers: readonly (ServerAccess & { name: string })[]): string {
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': servers[0]?.name,
    contexts: servers.map(({ name }) => ({ name, context: { cluster: name, user: name } })),
    clusters: servers.map(({ name, url, ca }) => ({
      name,
      cluster: { server: url, 'certificate-authority-data': Buffer.from(ca).toString('base64') },
    })),
    users: servers.map(({ name, token }) => ({ name, user: { token } })),
  };
  // Renamed into place, since a running daemon may be reading it.
  fs.writeFileSync(`${file}.new`, JSON.stringify(config, null, 2), { mode: 0o600 });
  fs.renameSync(`${file}.new`, file);
  return file;
}

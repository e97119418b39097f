# The chart creates no Secret. Each `*Secret.name` names one that exists in the release's namespace.

image:
  # Required. Build the image from the Dockerfile and push it to your own registry.
  repository: ""
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# direct, git or karmada.
deliver: direct

git:
  # Required. HTTPS or SSH, with no credentials in it.
  url: ""
  branch: main
  path: .
  statusBranch: berth/status
  # Where `deliver: git` writes. An empty deployRepo is the source repository.
  deployBranch: berth/deploy
  deployRepo: ""
  # Only for a deployRepo on another host, which is never sent the source's token.
  deployTokenSecret: {name: "", key: token}
  interval: 30s
  # A cron expression for the full resync. Empty keeps the daemon's default.
  resync: ""
  username: ""
  # For HTTPS: a token that may read the branch and push Berth's own.
  tokenSecret: {name: "", key: token}
  # For SSH: a Secret with the keys `identity` and `known_hosts`.
  sshSecret: {name: ""}
  # For sources in other repositories: `key` maps URL prefixes to token files, which are the Secret's other keys.
  sourceCredentialsSecret: {name: "", key: credentials.yaml}

# Gives the tokens for Git and the forge, wherever no tokenSecret is named.
githubApp:
  # The App ID, or the client ID.
  id: ""
  keySecret: {name: "", key: private-key}

# For Git, forges and charts. API servers and Prometheus are reached directly.
proxy:
  # The proxy's URL, which is in a Secret since it may have a password. It serves for both HTTP and HTTPS.
  urlSecret: {name: "", key: url}
  # Hosts, domains and ranges that are reached directly.
  noProxy: []

hub:
  # `deliver: git` can do without one. It then has no role, one replica, no `berth pause`, and only Git's Clusters.
  enabled: true
  # The hub is the cluster that Berth runs in, unless this names a kubeconfig, such as a Karmada control plane's.
  kubeconfigSecret: {name: "", key: kubeconfig}

members:
  # A kubeconfig with a context named after each member.
  kubeconfigSecret: {name: "", key: kubeconfig}
  # The hub's namespaces in which Clusters may name a Secret by `secretRef`. Keep no other Secret in them.
  secretNamespaces: []

sops:
  # age keys, one a line, for files that SOPS encrypted. A cloud's KMS needs serviceAccount.annotations instead.
  ageKeySecret: {name: "", key: age.agekey}

signing:
  # SSH allowed_signers lines or armoured OpenPGP keys. With it, only commits that they signed are taken.
  trustedSignersSecret: {name: "", key: signers}
  # A private SSH or OpenPGP key with no passphrase, which signs Berth's own commits.
  keySecret: {name: "", key: key}

karmada:
  # `default-scheduler` replaces Karmada's own scheduler.
  schedulerName: berth
  # Turn off where another controller fills in the status of MultiClusterIngresses.
  ingressStatus: true
  # The kinds that Berth may apply to the control plane as templates.
  templates:
    - apiGroups: [""]
      resources: [configmaps, persistentvolumeclaims, secrets, serviceaccounts, services]
    - apiGroups: [apps]
      resources: [daemonsets, deployments, statefulsets]
    - apiGroups: [batch]
      resources: [cronjobs, jobs]
    - apiGroups: [networking.k8s.io]
      resources: [ingresses, networkpolicies]

# Argo CD's namespace, to publish PlacementDecisions there.
decisionsNamespace: ""

# Where the checks of rollouts are asked.
prometheus:
  # With no credentials in it. For a password, set BERTH_PROMETHEUS_URL from a Secret in extraEnv instead.
  url: ""
  # A bearer token.
  tokenSecret: {name: "", key: token}

notifications:
  # The list of receivers, with a further key for each urlFile and secretFile that it names.
  secret: {name: "", key: notify.yaml}

# For previews on pull requests, and for commit statuses.
forge:
  # github, gitlab or gitea.
  kind: ""
  url: ""
  tokenSecret: {name: "", key: token}

webhook:
  # Without it, POST /webhook is off.
  signingSecret: {name: "", key: secret}
  # Exposes /webhook and nothing else, since the fleet page has no login.
  ingress:
    enabled: false
    host: ""
    className: ""
    tlsSecretName: ""
    annotations: {}

plugins:
  # An existing ConfigMap, and those of its keys to load. Name them *.mjs.
  configMap: ""
  files: []

# What kustomize and Helm may do beyond reading the repository.
allow:
  exec: false
  remoteBases: false
  outside: false

dryRun: false
logLevel: info

# One leads and the others stand by.
replicas: 2

resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 2Gi}

rbac:
  create: true
  # Lets the daemon install and update its own CRDs, by name. Without it, apply `berth crds` yourself.
  installCrds: true
  # Lets the daemon list and write the Secrets in its namespace, where rollouts keep their versions.
  rollouts: true
serviceAccount:
  annotations: {}

# Both need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  labels: {}

podAnnotations: {}
podLabels: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  seccompProfile: {type: RuntimeDefault}
priorityClassName: ""
nodeSelector: {}
tolerations: []
# Empty prefers a different node for each replica.
affinity: {}

# Such as NODE_EXTRA_CA_CERTS with a volume for a private CA.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

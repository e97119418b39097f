// `npm run build` replaces this module with a bundle of only what KubeConfig needs. As published, it also loads the
// library's generated API clients, which nothing calls, and which are most of a start's time and memory.
export { KubeConfig } from '@kubernetes/client-node/dist/config.js';

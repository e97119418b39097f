/** FNV-1a. Ties are broken by it, so changing it would move workloads. */
export function hashText(text: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return scramble(hash);
}

/** Each object ranks the clusters in an order of its own. Thirty bits, which the engine stores without boxing. */
export function tieOf(objectHash: number, clusterHash: number): number {
  return scramble(objectHash ^ clusterHash) >>> 2;
}

function scramble(value: number): number {
  let bits = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
  return bits ^ (bits >>> 16);
}

/** Container images on nodes. */
import type { NodeInfo } from '../model/node.ts';

/** The names under which a node may list an image: as written with a tag, and in full. */
export function imageNames(image: string): string[] {
  const tagged = image.lastIndexOf(':') > image.lastIndexOf('/') ? image : `${image}:latest`;
  if (/^(localhost|[^/]*[.:][^/]*)\//.test(image)) return [tagged];
  return [tagged, `docker.io/${image.includes('/') ? '' : 'library/'}${tagged}`];
}

/** In bytes. Undefined if the node has the image under none of its names. */
export function imageSize(node: NodeInfo, names: readonly string[]): number | undefined {
  for (const name of names) if (node.images.has(name)) return node.images.get(name);
  return undefined;
}

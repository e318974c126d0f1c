/** The physical hosts of one layout of nodes, and their warm nodes. */
import type { NodeInfo } from '../../model/node.ts';
import type { Nodes } from '../../model/nodes.ts';
import { imageNames, imageSize } from '../../placement/images.ts';

export const WARM = 'rota.sh/warm';
const MAX_IMAGE_SETS = 256;

/** The value of the host label or, for a node without it, the node itself. */
export type HostId = string | NodeInfo;

/** A host, with all of its nodes or just the warm ones. */
export interface Host {
  readonly id: HostId;
  readonly nodes: NodeInfo[];
}

export class Hosts {
  readonly layout: number;
  readonly all: readonly Host[];
  readonly #nodes: Nodes;
  readonly #idOf: (node: NodeInfo) => HostId;
  readonly #byKey = new Map<string, Host[]>();
  readonly #byImages = new Map<string, Host[]>();
  /** Images change within a layout. These are each node's, as of that position in the journal. */
  readonly #images: NodeInfo['images'][];
  #position: number;

  constructor(nodes: Nodes, idOf: (node: NodeInfo) => HostId) {
    this.layout = nodes.layout;
    this.#nodes = nodes;
    this.#idOf = idOf;
    this.#position = nodes.position;
    this.#images = nodes.list.map((node) => node.images);
    this.all = this.#group(nodes.list);
    const byKey = new Map<string, NodeInfo[]>();
    for (const node of nodes.list) {
      for (const key of new Set(node.annotations[WARM]?.split(/[,;\n]/).map((each) => each.trim())))
        (byKey.get(key) ?? byKey.set(key, []).get(key)!).push(node);
    }
    for (const [key, warm] of byKey) this.#byKey.set(key, this.#group(warm));
  }

  withKey(key: string): readonly Host[] {
    return this.#byKey.get(key) ?? [];
  }

  withImages(images: readonly string[]): readonly Host[] {
    for (const node of this.#nodes.changedSince(this.#position)) {
      if (this.#images[node.index] !== node.images) this.#byImages.clear();
      this.#images[node.index] = node.images;
    }
    this.#position = this.#nodes.position;
    const key = images.join();
    if (!this.#byImages.has(key)) {
      if (this.#byImages.size >= MAX_IMAGE_SETS) this.#byImages.clear();
      const names = images.map(imageNames);
      const warm = this.#nodes.list.filter((node) =>
        names.every((each) => imageSize(node, each) !== undefined),
      );
      this.#byImages.set(key, this.#group(warm));
    }
    return this.#byImages.get(key)!;
  }

  #group(nodes: readonly NodeInfo[]): Host[] {
    const hosts = new Map<HostId, Host>();
    for (const node of nodes) {
      const id = this.#idOf(node);
      (hosts.get(id) ?? hosts.set(id, { id, nodes: [] }).get(id)!).nodes.push(node);
    }
    return [...hosts.values()];
  }
}

/**
 * Quota for each GPU model. A pod that asks for `nvidia.com/gpu` is also charged `nvidia.com/gpu.<model>`,
 * by the label of its node. From there on, a model is a resource like any other.
 */
import { type Amounts, Total } from './amounts.ts';
import type { NodeInfo } from './node.ts';
import type { Nodes } from './nodes.ts';

export interface FlavorSettings {
  readonly label: string;
  readonly resources: readonly string[];
}

/** The model of a node that has none. No quota names it. */
export const NO_MODEL = '';

export const modelResource = (resource: string, model: string): string => `${resource}.${model}`;

export class Flavors {
  readonly label: string;
  readonly resources: readonly string[];
  readonly #nodes: Nodes;
  readonly #charges = new WeakMap<Amounts, Map<string, Amounts>>();
  #known = { layout: -1, models: [] as string[], advertised: new Set<string>() };

  constructor({ label, resources }: FlavorSettings, nodes: Nodes) {
    this.label = label;
    this.resources = resources;
    this.#nodes = nodes;
  }

  modelOf({ labels, allocatable }: NodeInfo): string {
    const model = Object.hasOwn(labels, this.label) ? labels[this.label]! : NO_MODEL;
    return this.resources.some((each) => allocatable.has(modelResource(each, model))) ? NO_MODEL : model;
  }

  /** The models of the nodes that offer any of the resources, in order. */
  get models(): readonly string[] {
    return this.#survey().models;
  }

  isAskedBy(amounts: Amounts): boolean {
    return this.resources.some((resource) => amounts.has(resource));
  }

  /** The resource of which this is a model. A name that a node advertises is a resource in its own right. */
  plainOf(name: string): string | undefined {
    const plain = this.resources.findLast((each) => name[each.length] === '.' && name.startsWith(each));
    return plain && !this.#survey().advertised.has(name) ? plain : undefined;
  }

  /** What these amounts come to on a node of this model, besides themselves. */
  partOn(model: string, amounts: Amounts): Amounts {
    const asked = model === NO_MODEL ? [] : this.resources.filter((resource) => amounts.get(resource));
    return new Map(asked.map((resource) => [modelResource(resource, model), amounts.get(resource)!]));
  }

  /** For amounts that never change. It gives the same object each time. */
  on(model: string, amounts: Amounts): Amounts {
    if (model === NO_MODEL || !this.isAskedBy(amounts)) return amounts;
    const byModel = this.#charges.get(amounts) ?? this.#charges.set(amounts, new Map()).get(amounts)!;
    if (!byModel.has(model)) byModel.set(model, new Total().add(amounts).add(this.partOn(model, amounts)));
    return byModel.get(model)!;
  }

  #survey() {
    const { layout, list } = this.#nodes;
    if (this.#known.layout !== layout) {
      const offering = list.filter(({ allocatable }) => this.resources.some((each) => allocatable.get(each)));
      const models = [...new Set(offering.map((node) => this.modelOf(node)))].sort();
      this.#known = {
        layout,
        models,
        advertised: new Set(list.flatMap((node) => [...node.allocatable.keys()])),
      };
    }
    return this.#known;
  }
}

export const withoutModels = (flavors: Flavors | undefined, amounts: Amounts): Amounts =>
  flavors ? new Map([...amounts].filter(([name]) => !flavors.plainOf(name))) : amounts;

/**
 * The part of `amounts` that a share judges, given the resources that it `names`. One that names only the
 * total may have it in any model, and one that names only models has them whatever its siblings' totals.
 */
export function judgedPart(flavors: Flavors | undefined, names: Amounts, amounts: Amounts): Amounts {
  if (!flavors) return amounts;
  const part = new Map(amounts);
  for (const [name, amount] of amounts) {
    const plain = flavors.plainOf(name);
    if (!plain || names.has(plain) === names.has(name)) continue;
    const rest = (part.get(plain) ?? 0) - amount;
    if (names.has(plain)) part.delete(name);
    else if (rest > 0) part.set(plain, rest);
    else part.delete(plain);
  }
  return part;
}

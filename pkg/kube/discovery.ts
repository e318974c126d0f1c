/** Finds kinds by name in the API server's own list of them. */
import type { Kind } from '../api/core.ts';
import { isApiError, type KubeClient } from './client.ts';

interface Resource {
  name: string;
  singularName?: string;
  shortNames?: string[];
  kind: string;
  namespaced: boolean;
}

const API_VERSION = /^([a-z0-9][a-z0-9.-]*\/)?[a-z0-9]+$/;

export class Discovery {
  readonly #client: Pick<KubeClient, 'request'>;
  readonly #resources = new Map<string, Promise<Resource[]>>();

  constructor(client: Pick<KubeClient, 'request'>) {
    this.#client = client;
  }

  /** The kind that an owner reference names. */
  async of({ apiVersion, kind }: Pick<Kind, 'apiVersion' | 'kind'>): Promise<Kind | undefined> {
    return this.#find(apiVersion, (resource) => resource.kind === kind);
  }

  /** Takes what kubectl takes: `deploy`, `deployments`, `Deployment` or `deployment.apps`. */
  async named(text: string): Promise<Kind | undefined> {
    const [word = '', ...rest] = text.toLowerCase().split('.');
    const qualifier = rest.join('.');
    const { groups } = await this.#get<{ groups: { preferredVersion: { groupVersion: string } }[] }>('/apis');
    const versions = ['v1', ...groups.map((group) => group.preferredVersion.groupVersion)].filter((each) => {
      const [group, version] = each.split('/');
      return !qualifier || qualifier === group || qualifier === `${version}.${group}`;
    });
    const matches = ({ name, singularName, shortNames = [], kind }: Resource) =>
      [name, singularName, kind.toLowerCase(), ...shortNames].includes(word);
    return (await Promise.all(versions.map((each) => this.#find(each, matches)))).find(Boolean);
  }

  async #find(apiVersion: string, matches: (resource: Resource) => boolean): Promise<Kind | undefined> {
    // An owner reference can hold any text, which must not become a path.
    if (!API_VERSION.test(apiVersion)) return undefined;
    if (!this.#resources.has(apiVersion)) this.#resources.set(apiVersion, this.#list(apiVersion));
    const found = (await this.#resources.get(apiVersion)!).find(matches);
    return found && { apiVersion, kind: found.kind, plural: found.name, namespaced: found.namespaced };
  }

  async #list(apiVersion: string): Promise<Resource[]> {
    try {
      const path = apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`;
      const { resources } = await this.#get<{ resources: Resource[] }>(path);
      return resources.filter(({ name }) => !name.includes('/'));
    } catch (error) {
      // An aggregated API that is down answers 503.
      if (isApiError(error, 403, 404, 503)) return [];
      throw error;
    }
  }

  async #get<T>(path: string): Promise<T> {
    return JSON.parse(await this.#client.request({ method: 'GET', path }));
  }
}

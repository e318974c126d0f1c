/** Makes HyperNodes from node labels, and keeps the status of all. They are reconciled together, as they form a tree. */
import { ConfigMaps, Nodes, optionalKind } from '../../api/core.ts';
import { type HyperNode, HyperNodes } from '../../api/topology.ts';
import type { Ref } from '../../kube/client.ts';
import { type Named, Patterns } from '../../topology/members.ts';
import { Topology } from '../../topology/tree.ts';
import type { Context } from '../context.ts';
import { sameJson, warning } from '../objects.ts';
import { CONFIG_KEY, type Discovery, readDiscovery } from './config.ts';
import { discover, isDiscovered, statusOf } from './decide.ts';

const ALL = 'all';
/** Nodes that join together are taken in together. */
const REST = 500;

export function runHyperNodeController(context: Context, settings: Ref): void {
  const { client } = context;
  const hyperNodes = context.watch(HyperNodes);
  const nodes = context.watch(Nodes);
  // Optional, so that a role which was written without it holds up nothing else.
  const maps = context.watch(optionalKind(ConfigMaps), {
    namespace: settings.namespace,
    fieldSelector: `metadata.name=${settings.name}`,
  });
  const patterns = new Patterns();

  /** With an error in the settings, no HyperNode is touched. */
  function readTypes(): Discovery['types'] {
    const map = maps.get(settings);
    if (!map) return undefined;
    const tell = (message: string): void =>
      context.report(ConfigMaps, map, warning('InvalidDiscovery', message));
    try {
      const text = map.data?.[CONFIG_KEY];
      if (text === undefined) throw new Error(`it has no key ${CONFIG_KEY}`);
      const { types, warnings } = readDiscovery(text, CONFIG_KEY);
      if (warnings.length > 0) tell(warnings.join('\n'));
      return types;
    } catch (error) {
      tell(`HyperNodes stay as they are: ${(error as Error).message}`);
      return undefined;
    }
  }

  /** Returns whether it had anything to write. */
  async function writeDiscovered(types: NonNullable<Discovery['types']>, named: Named[]): Promise<boolean> {
    const existing = [...hyperNodes.values()];
    const wanted = discover(types, named, existing);
    const changed = wanted.filter(({ metadata, spec }) => {
      const object = hyperNodes.get(metadata);
      return !sameJson(object?.spec, spec) || !sameJson(object?.metadata.labels, metadata.labels);
    });
    await hyperNodes.writeEach(changed, ({ metadata, spec }) => {
      const object = hyperNodes.get(metadata);
      return object
        ? client.replace(HyperNodes, { ...object, metadata: { ...object.metadata, ...metadata }, spec })
        : client.create(HyperNodes, { metadata, spec });
    });
    const names = new Set(wanted.map(({ metadata }) => metadata.name));
    const gone = existing.filter(
      (object) =>
        isDiscovered(object) && !names.has(object.metadata.name) && !object.metadata.deletionTimestamp,
    );
    await hyperNodes.writeEach(gone, async (object) => void (await context.remove(HyperNodes, object)));
    return changed.length + gone.length > 0;
  }

  async function writeStatuses(named: Named[]): Promise<void> {
    const { domains } = new Topology(hyperNodes.values(), named, patterns);
    const changed = domains.slice(0, -1).flatMap((domain): HyperNode[] => {
      const object = hyperNodes.get({ name: domain.name })!;
      const status = statusOf(object, domain, Date.now());
      if (sameJson(object.status, status)) return [];
      if (domain.fault)
        context.report(HyperNodes, object, warning(domain.fault.reason, domain.fault.message));
      return [{ ...object, status }];
    });
    await hyperNodes.writeEach(changed, (object) =>
      client.replace(HyperNodes, object, { subresource: 'status' }),
    );
  }

  const work = context.workQueue('hypernode', 1, async () => {
    const types = readTypes();
    if (!types && hyperNodes.values().next().done) return {};
    const named = [...nodes.values()].map(({ metadata: { name, labels = {} } }) => ({ name, labels }));
    // A tree that is half written would show faults that it does not have. The writes bring another run.
    if (!types || !(await writeDiscovered(types, named))) await writeStatuses(named);
    return { rest: REST };
  });
  work.follow(hyperNodes, () => ALL);
  work.follow(maps, () => ALL);
  nodes.onChange((old, current) => {
    if (!old || !current || !sameJson(old.metadata.labels, current.metadata.labels)) work.add(ALL);
  });
}

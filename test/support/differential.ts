/** Asks kube-scheduler and Rota on which nodes the probes of a scene may go. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { Pods } from '../../pkg/api/core.ts';
import { startKubeScheduler } from '../../pkg/sandbox/components.ts';
import { WATCHED_KINDS } from '../../pkg/scheduler/scheduler.ts';
import { world } from './world.ts';

async function create(client, { status, terminating, ...object }) {
  const kind = WATCHED_KINDS.find((each) => each.kind === object.kind);
  const { metadata } = await client.create(kind, { ...object, status }, { strict: true });
  if (status) await client.patch(kind, metadata, { status }, { subresource: 'status' });
  if (terminating) await client.delete(kind, metadata);
}

/**
 * kube-scheduler shows an extender the nodes that pass all its filters. This one notes them and refuses
 * them all, so no probe is bound and each meets the same cluster.
 */
async function askKubeScheduler({ client, supervisor, kubeconfig }) {
  const passed = new Map();
  const extender = createServer(async (request, response) => {
    const { Pod, NodeNames } = await json(request);
    passed.set(Pod.metadata.name, NodeNames);
    response.end(JSON.stringify({ NodeNames: [] }));
  });
  await once(extender.listen(0, '127.0.0.1'), 'listening');
  const child = await startKubeScheduler(supervisor, kubeconfig, {
    clientConnection: { qps: 10_000, burst: 10_000 },
    profiles: [{ schedulerName: 'volcano', plugins: { postFilter: { disabled: [{ name: '*' }] } } }],
    extenders: [
      {
        urlPrefix: `http://127.0.0.1:${extender.address().port}`,
        filterVerb: 'filter',
        nodeCacheCapable: true,
      },
    ],
  });
  try {
    // It calls a selector that fails an error.
    const isTried = ({ status }) =>
      ['Unschedulable', 'SchedulerError'].includes(status.conditions?.[0].reason);
    const tried = await child.until(async () => {
      const probes = await client.list(Pods, { fieldSelector: 'spec.schedulerName=volcano' });
      return probes.every(isTried) && probes;
    });
    return new Map(
      tried.map(({ metadata: { name }, status }) => [
        name,
        { nodes: passed.get(name) ?? [], message: status.conditions[0].message },
      ]),
    );
  } finally {
    child.kill();
    await child.exited;
    extender.close();
  }
}

/** Gives Rota what the API server stored. Returns a function that says why a pod may not go on a node. */
async function loadRota(client) {
  const w = world();
  for (const kind of WATCHED_KINDS) for (const object of await client.list(kind)) w.api.create(kind, object);
  w.restart();
  w.scheduler.countDevices();
  const { cluster, engine } = w.scheduler;
  const session = engine.view(w.now);
  return (podName, nodeName) => {
    const task = [...cluster.tasks.values()].find(({ name }) => name === podName);
    const node = cluster.nodes.get(nodeName);
    cluster.update(task.job, { queue: cluster.queues.named('default') });
    const refusal = session.refusesTask(task);
    if (refusal) return refusal.reason;
    if (session.search(task).fitting().includes(node)) return undefined;
    const filters = [
      ...engine.config.tiers.all('shapeFilters').flatMap((hook) => hook(task.shape)),
      ...engine.config.tiers.all('taskFilters').flatMap((hook) => hook(task, session) ?? []),
    ];
    return filters.find((filter) => !filter.allows(node))?.reason ?? 'without room';
  };
}

/** One case for each pinned probe, and for each node and other probe. The cluster must be empty. */
export async function compareScene(plane, { objects, probes, nodes }) {
  const [namespaces, rest] = [true, false].map((is) =>
    objects.filter(({ kind }) => (kind === 'Namespace') === is),
  );
  for (const batch of [namespaces, rest, probes.map(({ pod }) => pod)])
    await Promise.all(batch.map((object) => create(plane.client, object)));
  const whyNot = await loadRota(plane.client);
  const answers = await askKubeScheduler(plane);
  return probes.flatMap(({ pin, pod }) =>
    (pin ? [pin] : nodes).map((node) => {
      const { name } = pod.metadata;
      const kube = answers.get(name);
      const reason = whyNot(name, node);
      const fits = kube.nodes.includes(node);
      return {
        pod: name,
        node,
        pinned: !!pin,
        fits,
        agree: fits === !reason,
        reason,
        message: kube.message,
      };
    }),
  );
}

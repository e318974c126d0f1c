/** Puts the pods of a class on separate physical hosts while there are any, and near warm data. */
import { z } from 'zod';
import { LABEL_KEY } from '../../api/label-selector.ts';
import { JOB_RETRY_COUNT } from '../../api/names.ts';
import { definePlugin } from '../../framework/plugin.ts';
import { Job } from '../../model/job.ts';
import type { NodeInfo } from '../../model/node.ts';
import type { Nodes } from '../../model/nodes.ts';
import { withNote } from '../../model/record.ts';
import type { Task } from '../../model/task.ts';
import { EXCLUDED } from '../../placement/rules.ts';
import type { Search } from '../../placement/search.ts';
import { labelOf } from '../../placement/selectors.ts';
import { type Host, type HostId, Hosts, WARM } from './hosts.ts';

const SPREAD_CLASS = 'rota.sh/spread-class';
const WARM_KEY = 'rota.sh/warm-key';
/** The note on a job that was requeued. The count of requeues would not do: running resets it. */
const REQUEUED = 'spread-spent';
const PROBES = 32;
const MAX_IN_METRICS = 50;
const MAX_NAME = 253;

const classOf = ({ annotations }: Task): string | undefined => annotations[SPREAD_CLASS]?.trim() || undefined;

const isFirstAttempt = ({ record, count }: Job, { annotations }: Task): boolean =>
  record.requeues + count.failed === 0 &&
  !record.notes[REQUEUED] &&
  !(Number(annotations[JOB_RETRY_COUNT]) > 0);

/** An endless sequence of evenly spread integers that depends on `seed` alone. */
function hashes(seed: string): () => number {
  let state = 0;
  const mix = (value: number): number => {
    state = Math.imul((state + 0x9e3779b9) ^ value, 0x85ebca6b);
    state = Math.imul(state ^ (state >>> 15), 0xc2b2ae35);
    state ^= state >>> 16;
    return state >>> 0;
  };
  for (let at = 0; at < seed.length; at++) mix(seed.charCodeAt(at));
  return () => mix(0);
}

/** Each open host is equally likely. Only when few are open does it look at all. */
function draw(hosts: readonly Host[], isOpen: (host: Host) => boolean, next: () => number): Host | undefined {
  for (let probes = hosts.length > PROBES ? PROBES : 0; probes > 0; probes--) {
    const host = hosts[next() % hosts.length]!;
    if (isOpen(host)) return host;
  }
  const open = hosts.filter(isOpen);
  return open[next() % open.length];
}

function bestOf(nodes: readonly NodeInfo[], search: Search): NodeInfo | undefined {
  let best: NodeInfo | undefined;
  let top = EXCLUDED;
  for (const node of nodes) {
    const score = search.score(node);
    if (score > top) [best, top] = [node, score];
  }
  return best;
}

export const spreadFirst = definePlugin({
  name: 'spreadfirst',
  description: `Prefers a host that runs no pod of the same ${SPREAD_CLASS}, and a warm node on it.`,
  args: z.strictObject({
    'host-label': z
      .string()
      .trim()
      .regex(LABEL_KEY, 'expected the key of a label, such as example.com/host')
      .prefault('rota.sh/host')
      .describe("The label that names a node's physical host. A node without it is its own host."),
  }),
  create({ 'host-label': label }) {
    const idOf = (node: NodeInfo): HostId => labelOf(node.labels, label) || node;

    class Busy {
      /** By class, the number of its pods on each host that has any. */
      readonly classes = new Map<string, Map<HostId, number>>();
      #hosts: Hosts | undefined;

      count(task: Task, node: NodeInfo, sign: 1 | -1): void {
        const name = classOf(task);
        if (!name) return;
        const hosts = this.classes.get(name) ?? this.classes.set(name, new Map()).get(name)!;
        const pods = (hosts.get(idOf(node)) ?? 0) + sign;
        if (pods > 0) hosts.set(idOf(node), pods);
        else hosts.delete(idOf(node));
        if (hosts.size === 0) this.classes.delete(name);
      }

      hosts(nodes: Nodes): Hosts {
        if (this.#hosts?.layout !== nodes.layout) this.#hosts = new Hosts(nodes, idOf);
        return this.#hosts;
      }
    }

    return {
      nodeAnnotations: () => [WARM],
      bestNode(task, search, session) {
        const name = classOf(task);
        const job = task.job!;
        if (!name || !isFirstAttempt(job, task)) return undefined;
        const tally = session.cluster.tally(Busy);
        const busy = tally.classes.get(name);
        const hosts = tally.hosts(session.cluster.nodes);
        const key = task.annotations[WARM_KEY]?.trim();
        const warm = key ? hosts.withKey(key) : hosts.withImages(task.shape.images);
        const isOpen = ({ id, nodes }: Host): boolean => {
          session.spend(1);
          return !busy?.has(id) && nodes.some((node) => search.fits(node));
        };
        const next = hashes(`${job.uid}/${job.active}`);
        const host = draw(warm, isOpen, next) ?? draw(hosts.all, isOpen, next);
        return bestOf(host?.nodes ?? warm.flatMap(({ nodes }) => nodes), search);
      },
      jobRequeue(job, { transaction }) {
        if ([...job.tasks].some(classOf)) transaction.record(job, withNote(job.record, REQUEUED, 'true'));
      },
      explain(about, { cluster }) {
        const task = about instanceof Job && about.pendingTasks().find(classOf);
        if (!task) return [];
        const name = classOf(task)!;
        const subject = `spread class "${name.slice(0, MAX_NAME)}"`;
        if (!isFirstAttempt(about, task))
          return [`${subject} no longer applies: this is not its first attempt`];
        const tally = cluster.tally(Busy);
        const [busy, all] = [tally.classes.get(name)?.size ?? 0, tally.hosts(cluster.nodes).all.length];
        return [`${subject} runs on ${busy} of ${all} hosts; the others are preferred, but not waited for`];
      },
      metrics({ cluster }) {
        const tally = cluster.tally(Busy);
        const largest = [...tally.classes].sort((a, b) => b[1].size - a[1].size).slice(0, MAX_IN_METRICS);
        return [
          {
            name: 'rota_spread_hosts',
            help: 'Physical hosts.',
            value: tally.hosts(cluster.nodes).all.length,
          },
          ...largest.flatMap(([name, hosts]) => [
            {
              name: 'rota_spread_busy_hosts',
              help: 'Hosts that run a pod of a spread class.',
              labels: { class: name.slice(0, MAX_NAME) },
              value: hosts.size,
            },
            {
              name: 'rota_spread_pods',
              help: 'Pods of a spread class on nodes. More than its busy hosts means that some share one.',
              labels: { class: name.slice(0, MAX_NAME) },
              value: [...hosts.values()].reduce((sum, pods) => sum + pods),
            },
          ]),
        ];
      },
    };
  },
});

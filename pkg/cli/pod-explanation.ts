/** What `rota explain` learns from pods that have a node: their kubelets' reasons, and nodes that are lost. */
import type { Job } from '../api/batch.ts';
import { type Node, Nodes, type Pod, Pods } from '../api/core.ts';
import { GROUP_NAME } from '../api/names.ts';
import { endOf } from '../api/pod-end.ts';
import { NODE_LOST, nodeLost, stuckFrom, type Trouble, troubleOf } from '../api/pod-trouble.ts';
import type { PodGroup } from '../api/scheduling.ts';
import { tolerate } from '../controllers/context.ts';
import { JOB_NAME, LOST_NODE_TIMEOUT } from '../controllers/job/names.ts';
import { controllerOf, isDeleting } from '../controllers/objects.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Answer } from './explain.ts';
import type { Subject } from './explanation.ts';

export interface PodTrouble extends Trouble {
  pod: string;
}

/** The subject's pods that have a node, and the nodes of those that are terminating. */
export interface Placed {
  pods: Pod[];
  nodes: Node[];
}

const PODS_SHOWN = 3;
/** These only say that the gang is short of pods, or that nothing is wrong. A pod's trouble says more. */
const VAGUE = ['NotEnoughTasks', 'NotRecorded', 'Starting', 'NotActedOn'];
const NO_TROUBLE = [undefined, 'Starting', 'NotActedOn', 'WaitingForDependency', 'WaitingForAdmission'];

/** The scheduler calls a group Running once it is placed, though its containers may never start. */
export const phaseOfGroup = (phase: string, job: Job | undefined): string => {
  const { phase: own, reason } = job?.status?.state ?? {};
  const stalled = own === 'Pending' && ![...NO_TROUBLE, 'PodGroupPending', 'Requeued'].includes(reason);
  return phase === 'Running' && stalled ? 'Starting' : phase;
};

/** What the user may not read is left out: a Job's own status tells the same. */
export async function findPlaced(client: KubeClient, { job, group, pod }: Subject): Promise<Placed> {
  const { namespace, name, uid } = (pod ?? job ?? group)!.metadata;
  const labelSelector = job && `${JOB_NAME}=${name}`;
  const listed = pod ? [pod] : await client.list(Pods, { namespace, labelSelector }).catch(tolerate(403));
  const belongs = (each: Pod) =>
    job ? controllerOf(each)?.uid === uid : each.metadata.annotations?.[GROUP_NAME] === name;
  const pods = (listed ?? []).filter((each) => each.spec.nodeName && (pod || belongs(each)));
  const names = new Set(pods.filter(isDeleting).map(({ spec }) => spec.nodeName!));
  const nodes: Node[] = [];
  for (const name of names) {
    const node = await client.get(Nodes, { name }).catch(tolerate(403));
    if (node) nodes.push(node);
  }
  return { pods, nodes };
}

/** The most pressing first: lost nodes, then pods that cannot start or keep crashing, then those that have ended. */
function troublesOf({ pods, nodes }: Placed, now: number): PodTrouble[] {
  const byName = new Map(nodes.map((node) => [node.metadata.name, node]));
  const ranked = pods.flatMap((pod) => {
    const lost = (stuckFrom(pod, byName.get(pod.spec.nodeName!)) ?? Infinity) <= now;
    const trouble = lost ? nodeLost(pod) : troubleOf(pod);
    return trouble ? [{ rank: lost ? 0 : endOf(pod) ? 2 : 1, pod: pod.metadata.name, ...trouble }] : [];
  });
  return ranked.sort((a, b) => a.rank - b.rank).map(({ rank, ...trouble }) => trouble);
}

function advise({ reason, pod }: PodTrouble, namespace: string, ofJob: Job | undefined): string {
  const target = `${pod} -n ${namespace}`;
  const logs = `rota job logs ${ofJob ? `${ofJob.metadata.name} --pod ` : 'pod/'}${target}`;
  const replaced = ofJob ? 'wait: the Job replaces the pod' : "wait for the pod's owner to replace it";
  const annotate = `kubectl annotate vcjob ${ofJob?.metadata.name} -n ${namespace} ${LOST_NODE_TIMEOUT}=5m`;
  const advice: Record<string, string> = {
    [NODE_LOST]: `bring the node back or delete it${ofJob ? `, or go on without the pod: ${annotate}` : ''}`,
    ImagePullBackOff: "push the image, or check its name and the pod's imagePullSecrets",
    CrashLoopBackOff: `see what it printed: kubectl logs ${target} --all-containers --previous`,
    Error: `see what it printed: ${logs}`,
    OOMKilled: 'raise the memory limit, or use less memory',
    Evicted: 'request as much memory and ephemeral storage as the pod uses',
    DeadlineExceeded: 'raise activeDeadlineSeconds',
    Rejected: `${replaced}; if its node keeps refusing pods, cordon it`,
    Preempted: replaced,
    BrokenGang: replaced,
    Disrupted: replaced,
  };
  return advice[reason] ?? `see its events: kubectl describe pod ${target}`;
}

function startsTooFew(group: PodGroup | undefined, pods: Pod[]): boolean {
  const starting = pods.filter((pod) => !endOf(pod) && pod.status?.phase !== 'Running').length;
  return starting > 0 && pods.length - starting < (group?.spec?.minMember ?? 1);
}

/** Adds the pods' troubles to the answer. The first becomes its cause, unless the scheduler has a better one. */
export function withPods(answer: Answer, subject: Subject, placed: Placed, now: number): Answer {
  const { job, group, pod } = subject;
  const { why, namespace, phase } = answer;
  const pods = troublesOf(placed, now);
  const first = pods.find(({ reason }) => reason === why?.reason) ?? pods[0];
  if (!first) {
    if (!job || why?.reason !== 'NotEnoughTasks') return answer;
    return {
      ...answer,
      unblock: 'wait for its pods to be created; if this lasts, check that "rota controller" runs',
    };
  }
  const unblock = advise(first, namespace, job);
  if (phase === 'Failed' && !pod) return { ...answer, pods, unblock };
  const over = ['Completed', 'Terminated', 'Suspended'].includes(phase);
  const leads = !why || [...VAGUE, first.reason].includes(why.reason) || first.reason === NODE_LOST;
  if (over || !leads) return { ...answer, pods };
  return {
    ...answer,
    phase: !pod && phase === 'Running' && startsTooFew(group, placed.pods) ? 'Starting' : phase,
    why: { reason: first.reason, message: first.message },
    recorded: answer.recorded?.reason === first.reason ? undefined : answer.recorded,
    pods,
    unblock,
  };
}

/** The troubles that the cause does not already tell. */
export function podLines({ pods = [], why }: Answer): string[] {
  const untold = pods.filter(({ message }) => !why?.message.includes(message));
  const rest = untold.length - PODS_SHOWN;
  const lines = untold.slice(0, PODS_SHOWN).map(({ message, reason }) => `${message} (${reason})`);
  return rest > 0 ? [...lines, `and ${rest} more`] : lines;
}

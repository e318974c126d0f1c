/** One job: what `rota explain` says of it, its history, and where its pods are. */
import { SETBACKS } from '../../api/history.ts';
import { describeAmount } from '../../api/quantity.ts';
import { parseAmounts } from '../../api/requests.ts';
import { jobName } from '../../api/scheduling.ts';
import { answer, linesOf } from '../../cli/explain.ts';
import { diagnose, recorded, type Subject } from '../../cli/explanation.ts';
import { listPods } from '../../cli/get-jobs.ts';
import { withPods } from '../../cli/pod-explanation.ts';
import { readable, withOverview } from '../../cli/standing.ts';
import { inRankOrder } from '../../cli/workload.ts';
import { groupName } from '../../controllers/job/names.ts';
import { compareText } from '../../model/task.ts';
import type { Source } from '../live.ts';
import type { JobView, Query } from '../protocol.ts';
import { isQuotaKey, Unavailable } from './common.ts';
import { mapAround } from './nodes.ts';

const PODS_SHOWN = 200;
const WAITING = ['Pending', 'Inqueue', 'Unknown'];

/** A Job, else a PodGroup. Several groups can go by the name of one owner, so `group` tells which. */
function subjectOf({ jobs, groups }: Source, { namespace = '', name = '', group: wanted }: Query): Subject {
  const job = jobs.get({ namespace, name });
  const own = job && groupName(job.metadata);
  const other = wanted && wanted !== own ? groups.get({ namespace, name: wanted }) : undefined;
  if (own && !other) return { job, group: groups.get({ namespace, name: own }) };
  const group =
    other ??
    [...groups.values()].find((each) => each.metadata.namespace === namespace && jobName(each) === name);
  if (!group)
    throw new Unavailable(`There is no job "${name}" in the namespace ${namespace}, as far as you may see.`);
  return { group };
}

function needsOf({ group }: Subject): JobView['lines'] {
  const { minMember = 1, minResources } = group?.spec ?? {};
  const amounts = [...(readable(() => parseAmounts(minResources)) ?? [])]
    .filter(([resource]) => resource !== 'pods' && !isQuotaKey(resource))
    .map(([resource, amount]) => `${resource} ${describeAmount(resource, amount)}`);
  const pods = minMember === 1 ? '1 pod' : `${minMember} pods together`;
  return group ? [['Needs:', amounts.length > 0 ? `${pods}, with ${amounts.join(', ')} in all` : pods]] : [];
}

export function jobView(source: Source, query: Query, now: number): JobView {
  const subject = subjectOf(source, query);
  const { job, group } = subject;
  const { namespace = '' } = (job ?? group)!.metadata;
  const ref = {
    namespace,
    name: job?.metadata.name ?? jobName(group!),
    group: job ? groupName(job.metadata) : group!.metadata.name,
  };
  const snapshot = source.snapshot();
  const stored = recorded(subject);
  const waits = stored.why || WAITING.includes(stored.phase);
  const explained = snapshot && waits ? diagnose(subject, snapshot) : stored;
  const pods = inRankOrder(source.podsOf(namespace, ref.group));
  const placed = pods.filter(({ spec }) => spec.nodeName);
  const nodes = placed.flatMap(({ spec }) => source.nodes.get({ name: spec.nodeName! }) ?? []);
  const scheduled = answer('job', ref, withOverview(explained, subject, source.overview, now));
  const found = withPods(
    { ...scheduled, recordedOnly: !snapshot && !!stored.why },
    subject,
    { pods: placed, nodes },
    now,
  );
  const { title, rows } = linesOf(found, now);
  const history = SETBACKS.flatMap((kind) =>
    (found.history?.[kind]?.recent ?? []).map(({ at, for: who, cause }) => ({
      at,
      text: [kind, who && `${kind === 'Requeued' ? 'for' : 'by'} ${who}`, cause && `(${cause})`]
        .filter(Boolean)
        .join(' '),
    })),
  );
  const started = group?.status?.conditions?.find(
    ({ type, status }) => type === 'Scheduled' && status === 'True',
  );
  const ended = job?.status?.state;
  const milestones = [
    { at: found.createdAt, text: 'Submitted' },
    ...history,
    { at: started?.lastTransitionTime, text: 'Placed on nodes' },
    { at: group ? undefined : ended?.lastTransitionTime, text: found.phase },
  ];
  const model = snapshot?.scheduler.cluster.jobs.get(`${namespace}/${ref.group}`);
  return {
    job: ref,
    phase: found.phase,
    queue: found.queue,
    title,
    lines: [...rows, ...needsOf(subject)],
    history: milestones
      .flatMap(({ at, text }) => (at ? { at, text } : []))
      .sort((a, b) => compareText(a.at.slice(0, 19), b.at.slice(0, 19))),
    pods: listPods(pods.slice(0, PODS_SHOWN), group ? [group] : [], now, false).entries.map(
      ({ item }) => item,
    ),
    podCount: pods.length,
    map: snapshot && (model ? mapAround(source, model, now) : []),
  };
}

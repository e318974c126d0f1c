/** Under a spread, members that are bound to different domains have to take turns. Each such part of a gang is a lane. */
import type { Task } from '../model/task.ts';
import { divide } from '../placement/buckets.ts';
import { HOSTNAME } from '../placement/regions.ts';
import type { Session } from './session.ts';

/** Each pod that is placed may take a try in every lane. */
const MAX_LANES = 16;

/** Pods share one if they may use the same nodes or, if that gives too many, the same domains. None unless there are several. */
export function lanesOf(session: Session, tasks: readonly Task[]): Task[][] {
  const keys = new Set(tasks.flatMap(({ peers }) => peers?.spread?.map((each) => each.topologyKey) ?? []));
  if (keys.size === 0) return [];
  keys.delete(HOSTNAME);
  const domainsOf = (task: Task): string => {
    const nodes = session.search(task).eligible();
    return [...new Set(nodes.map(({ labels }) => [...keys].map((key) => labels[key]).join()))]
      .sort()
      .join(';');
  };
  let lanes = divide(tasks, (task) => session.search(task).reach);
  if (lanes.length > MAX_LANES) lanes = divide(tasks, domainsOf);
  return lanes.length > 1 && lanes.length <= MAX_LANES ? lanes : [];
}

/** The first of each lane, then the second of each, and so on. */
export const inTurns = (lanes: readonly (readonly Task[])[]): Task[] =>
  lanes
    .flatMap((lane) => lane.map((task, turn) => ({ task, turn })))
    .sort((a, b) => a.turn - b.turn)
    .map(({ task }) => task);

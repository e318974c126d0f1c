/** Keeps a PodGroup in step with its owner, without touching what the scheduler and users have put on it. */
import type { Meta, StringMap } from '../api/core.ts';
import { REQUEUE_REQUEST, SCHEDULER_STATE_PREFIX } from '../api/names.ts';
import { type PodGroup, PodGroups } from '../api/scheduling.ts';
import type { Draft } from '../kube/client.ts';
import { type Context, tolerate } from './context.ts';
import { mergePatch } from './objects.ts';

type Marks = Pick<Meta, 'labels' | 'annotations'>;

/** Annotations that list the keys which came from the owner, so that one it drops is dropped here too. */
const COPIED_LABELS = 'rota.sh/copied-labels';
const COPIED_ANNOTATIONS = 'rota.sh/copied-annotations';
const NEVER_COPIED = [SCHEDULER_STATE_PREFIX, REQUEUE_REQUEST, 'rota.sh/copied-', 'kubectl.kubernetes.io/'];

export function pick(map: StringMap | undefined, test: (key: string) => boolean): Record<string, string> {
  return Object.fromEntries(Object.entries(map ?? {}).filter(([key]) => test(key)));
}

/** All the labels and annotations that the group should have. */
export function inherit(owner: Marks, group: Marks | undefined): Marks {
  const ownMarks = (map: StringMap | undefined, list: string) => {
    const copied = new Set([
      COPIED_LABELS,
      COPIED_ANNOTATIONS,
      ...(group?.annotations?.[list]?.split(',') ?? []),
    ]);
    return pick(map, (key) => !copied.has(key));
  };
  const copies = pick(owner.annotations, (key) => !NEVER_COPIED.some((prefix) => key.startsWith(prefix)));
  const lists: StringMap = {
    [COPIED_LABELS]: Object.keys(owner.labels ?? {})
      .sort()
      .join(),
    [COPIED_ANNOTATIONS]: Object.keys(copies).sort().join(),
  };
  return {
    labels: { ...ownMarks(group?.labels, COPIED_LABELS), ...owner.labels },
    annotations: {
      ...ownMarks(group?.annotations, COPIED_ANNOTATIONS),
      ...copies,
      ...pick(lists, (key) => lists[key] !== ''),
    },
  };
}

/** The merge patch that brings the group up to date, or undefined if it is. */
export function groupPatch(group: PodGroup, wanted: Draft<PodGroup>): unknown {
  const compared = ({ metadata: { labels = {}, annotations = {} }, spec }: Draft<PodGroup>) => ({
    metadata: { labels, annotations },
    spec: { minTaskMember: {}, minResources: {}, ...spec },
  });
  return mergePatch(compared(group), compared(wanted));
}

/** Creates or patches the group, if need be. */
export async function applyGroup(
  { client, groups }: Context,
  group: PodGroup | undefined,
  wanted: Draft<PodGroup>,
): Promise<void> {
  const patch = group && groupPatch(group, wanted);
  if (!group) await groups.shows(await client.create(PodGroups, wanted).catch(tolerate(409)));
  else if (patch) await groups.shows(await client.patch(PodGroups, group.metadata, patch));
}

import { expect, test } from 'vitest';
import type { Job } from '../../../pkg/api/batch.ts';
import { Nodes, Pods } from '../../../pkg/api/core.ts';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { answer, describe } from '../../../pkg/cli/explain.ts';
import { diagnose, recorded } from '../../../pkg/cli/explanation.ts';
import { withPods } from '../../../pkg/cli/pod-explanation.ts';
import {
  exitedStatus,
  killedStatus,
  pullingStatus,
  settledStatus,
  withDisruption,
} from '../../../pkg/sandbox/pod-status.ts';
import { snapshotOf } from '../../support/cli.ts';
import { gang, nodes } from '../../support/objects.ts';
import { world } from '../../support/world.ts';

type World = ReturnType<typeof world>;

const placed = (size: number): World =>
  world()
    .apply(nodes(1), gang('g', size, { cpu: 1 }))
    .advance();

function explain(w: World, pods = w.list(Pods), now = w.now): string {
  const subject = { group: w.get(PodGroups, 'g') };
  const found = answer('job', subject.group.metadata, diagnose(subject, snapshotOf(w)));
  return describe(withPods(found, subject, { pods, nodes: w.list(Nodes) }, now), now);
}

const setStatus = (w: World, name: string, status: object) =>
  w.api.patch(Pods, w.get(Pods, name).metadata, { status });

test('a job whose pods cannot pull their image is not called Running', () => {
  const w = placed(5);
  const pods = w.list(Pods).map((pod) => ({ ...pod, status: pullingStatus(pod, w.now, 'ErrImagePull') }));
  expect(explain(w, pods)).toMatchInlineSnapshot(`
    "job/g is Starting: its pods have nodes, but too few of them run (namespace default, queue default, age 2s)

    Why:          pod g-0 cannot pull the image busybox: no such image (ImagePullBackOff)
    Pods:         pod g-1 cannot pull the image busybox: no such image (ImagePullBackOff)
                  pod g-2 cannot pull the image busybox: no such image (ImagePullBackOff)
                  pod g-3 cannot pull the image busybox: no such image (ImagePullBackOff)
                  and 1 more
    To unblock:   push the image, or check its name and the pod's imagePullSecrets"
  `);
});

test("a user who cannot read pods learns the same from the Job's status", () => {
  const group = placed(1).get(PodGroups, 'g');
  const phaseWith = (reason: string) =>
    recorded({
      group,
      job: { metadata: group.metadata, status: { state: { phase: 'Pending', reason } } } as Job,
    }).phase;
  expect([phaseWith('ImagePullBackOff'), phaseWith('Starting')]).toEqual(['Starting', 'Running']);
});

test('a job whose pod was preempted by its kubelet is not told to create pods', () => {
  const w = placed(1);
  setStatus(
    w,
    'g-0',
    withDisruption(killedStatus(w.get(Pods, 'g-0'), w.now, 0), w.now, 'for a critical pod'),
  );
  w.advance();
  expect(w.get(PodGroups, 'g').status.phase).not.toBe('Completed');
  expect(explain(w)).toMatchInlineSnapshot(`
    "job/g is Inqueue: it holds quota, and waits for nodes (namespace default, queue default, age 4s)

    Why:          pod g-0 was evicted or deleted: for a critical pod (Disrupted)
    To unblock:   wait for the pod's owner to replace it"
  `);
});

test('a gang that has lost a member to the OOM killer is told so', () => {
  const w = placed(2);
  const pod = w.get(Pods, 'g-1');
  const status = exitedStatus(pod, w.now, { code: 137, reason: 'OOMKilled' });
  setStatus(w, 'g-1', settledStatus({ ...pod, status }, w.now));
  expect(explain(w.advance())).toMatch(
    /Why: +pod g-1 failed with exit code 137 \(OOMKilled\)[\s\S]*memory limit/,
  );
});

test('a lost node is named once the grace period is over', () => {
  const w = placed(1);
  w.api.patch(Nodes, { name: 'node-0' }, { status: { conditions: [{ type: 'Ready', status: 'Unknown' }] } });
  w.api.delete(Pods, w.get(Pods, 'g-0').metadata);
  expect(explain(w, w.list(Pods), w.now + 29_000)).not.toMatch('NodeLost');
  expect(explain(w, w.list(Pods), w.now + 30_000)).toMatch(/kubectl delete node node-0 \(NodeLost\)/);
});

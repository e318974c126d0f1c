import { expect, test } from 'vitest';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { render } from '../../../pkg/cli/get.ts';
import { listJobs, listNodes, listQueues, listUsers } from '../../../pkg/cli/listings.ts';
import { printable } from '../../../pkg/cli/output.ts';
import { snapshotOf } from '../../support/cli.ts';
import { gang, node, nodes, queue } from '../../support/objects.ts';
import { configWith, world } from '../../support/world.ts';

const busy = () =>
  world()
    .apply(nodes(2, { cpu: 10 }), queue('org'), queue('team', { parent: 'org', capability: { cpu: 10 } }))
    .apply(gang('runs', 2, { cpu: 2, memory: '1Gi', queue: 'team', namespace: 'ada' }))
    .apply(gang('holds', 1, { cpu: 3, queue: 'team', namespace: 'bob', nodeSelector: { no: 'such' } }))
    .advance('30s')
    .apply(gang('waits', 1, { cpu: 5, queue: 'team', namespace: 'bob' }))
    .advance('1m');
const view = (w) => snapshotOf(w).scheduler.engine.view(w.now);

test('queues form a tree, and what is held shows apart from what is used', () => {
  const listing = listQueues(view(busy()));
  expect(`\n${render(listing, false)}`).toMatchInlineSnapshot(`
    "
    NAME        STATE   PENDING   INQUEUE   RUNNING   RESOURCE   USED   HELD   CAP   # USED  + HELD
    root        Open    1         1         1         cpu        4      3      -     [####+++.............]
                                                      memory     2Gi    0      -     [#...................]
      default   Open    0         0         0         cpu        0      0      -     [....................]
      org       Open    1         1         1         cpu        4      3      -     [####+++.............]
                                                      memory     2Gi    0      -     [#...................]
        team    Open    1         1         1         cpu        4      3      10    [########++++++......]
                                                      memory     2Gi    0      -     [#...................]"
  `);
  expect(listing.entries.at(-1).item).toMatchObject({
    name: 'team',
    parent: 'org',
    used: { cpu: 4 },
    held: { cpu: 3 },
    cap: { cpu: 10 },
  });
  expect(render(listing, true)).toMatch(/DESERVED +GUARANTEE +DEMAND/);
});

test('jobs show their wait and its reason', () => {
  const w = busy();
  const suspended = {
    metadata: { namespace: 'ada', name: 'paused', uid: 'u' },
    spec: {},
    status: { state: { phase: 'Aborted' } },
  };
  expect(`\n${render(listJobs([suspended], w.list(PodGroups), w.now, true), false)}`).toMatchInlineSnapshot(`
    "
    NAMESPACE   NAME     QUEUE     PHASE       RUNNING   WAIT    REQUEUES   AGE     PLACE   STARTS   REASON
    ada         paused   default   Suspended   0/0       -       0          0s      -       -
    ada         runs     team      Running     2/2       0s      0          1m30s   -       -
    bob         holds    team      Inqueue     0/1       1m30s   0          1m30s   -       -        NoNodeFits
    bob         waits    team      Pending     0/1       1m      0          1m      -       -        QueueFull"
  `);
});

test("a user's share counts what is held too", () => {
  expect(`\n${render(listUsers(view(busy())), false)}`).toMatchInlineSnapshot(`
    "
    USER   QUEUE   PENDING   INQUEUE   RUNNING   SHARE   GRANT   USED                HELD
    ada    team    0         0         1         40%     -       cpu 4, memory 2Gi   nothing
    bob    team    1         1         0         30%     -       nothing             cpu 3"
  `);
});

test('users are listed under a config with no plugin that has metrics', () => {
  const w = world({ config: configWith({ proportion: false }) })
    .apply(nodes(1), gang('a', 1, { cpu: 2 }))
    .advance();
  expect(listUsers(view(w)).entries).toMatchObject([{ item: { name: 'default', used: { cpu: 2 } } }]);
});

test('nodes show their slots, used and free', () => {
  const slots = (count) => ({ annotations: { 'rota.sh/slots': `${count}` } });
  const w = world()
    .apply(
      node('gpu', { gpu: 2, unschedulable: true }),
      node('io', slots(8)),
      gang('a', 1, { cpu: 1, nodeName: 'io', ...slots(3) }),
    )
    .advance();
  expect(`\n${render(listNodes(view(w)), false)}`).toMatchInlineSnapshot(`
    "
    NAME   STATUS                     CPU   MEMORY   GPU   PODS    SLOTS-USED   SLOTS-FREE
    gpu    Ready,SchedulingDisabled   0/8   0/32Gi   0/2   0/110   -            -
    io     Ready                      1/8   0/32Gi   -     1/110   3            5"
  `);
});

test('text from objects cannot steer the terminal', () => {
  expect(printable('a\x1b[2Jb\x9b\nc')).toBe('a\ufffd[2Jb\ufffd\nc');
});

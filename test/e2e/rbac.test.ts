/** What the shipped roles refuse. What they must allow is proved by the other files, which run under them. */
import { expect, test } from 'vitest';
import { eventually, useCluster } from '../support/e2e.ts';

const cluster = useCluster({ controllers: ['clusterrole-aggregation'] });

/** Those of the requests, such as `get secrets` or `create pods/binding`, that the user may make. */
async function allowed(user, namespace, requests) {
  const reviews = requests.map((request) => {
    const [, verb, resource, group, subresource, name] = request.match(
      /^(\w+) (\w+)(?:\.([\w.]+))?(?:\/(\w+))?(?: (.+))?$/,
    );
    const resourceAttributes = { namespace, verb, resource, group, subresource, name };
    return {
      apiVersion: 'authorization.k8s.io/v1',
      kind: 'SubjectAccessReview',
      metadata: {},
      spec: { user, resourceAttributes },
    };
  });
  const path = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
  const answers = await Promise.all(
    reviews.map((body) => cluster.client.request({ method: 'POST', path, body })),
  );
  return requests.filter((_, index) => JSON.parse(answers[index]).status.allowed);
}

/** Binds a built-in role to a user in the test's namespace, and waits until it has taken in Rota's rules. */
async function grant(user, role, proof) {
  await cluster.kubectl('create', 'rolebinding', user, `--clusterrole=${role}`, `--user=${user}`);
  await expect.poll(() => allowed(user, cluster.namespace, [proof])).toEqual([proof]);
}

const account = (role) => `system:serviceaccount:volcano-system:rota-${role}`;
const OFF_LIMITS = [
  'list secrets',
  'patch nodes',
  'create pods/exec',
  'create serviceaccounts/token',
  'delete queues.scheduling.volcano.sh',
  'update leases.coordination.k8s.io another',
];

test('the scheduler binds pods, but cannot make or delete them, nor read secrets', async () => {
  const requests = [
    'create pods/binding',
    'create pods',
    'delete pods',
    'patch jobs.batch.volcano.sh',
    'get secrets',
    ...OFF_LIMITS,
  ];

  expect(await allowed(account('scheduler'), 'volcano-system', requests)).toEqual(['create pods/binding']);
  expect(await allowed(account('scheduler'), 'kube-system', ['create leases.coordination.k8s.io'])).toEqual(
    [],
  );
});

test('the controller makes pods, but cannot bind them, nor list secrets', async () => {
  const requests = [
    'create pods',
    'create pods/binding',
    'update leases.coordination.k8s.io volcano',
    ...OFF_LIMITS,
  ];

  expect(await allowed(account('controller'), 'volcano-system', requests)).toEqual(['create pods']);
});

test('view reads Jobs and edit writes them, but neither writes their status, a PodGroup or a Queue', async () => {
  const read = [
    'list jobs.batch.volcano.sh',
    'watch cronjobs.batch.volcano.sh',
    'list jobtemplates.flow.volcano.sh',
    'get podgroups.scheduling.volcano.sh',
  ];
  const write = [
    'create jobs.batch.volcano.sh',
    'delete cronjobs.batch.volcano.sh',
    'create jobflows.flow.volcano.sh',
    'create commands.bus.volcano.sh',
  ];
  const never = [
    'patch jobs.batch.volcano.sh/status',
    'patch podgroups.scheduling.volcano.sh',
    'patch queues.scheduling.volcano.sh',
  ];
  await grant('viewer', 'view', read[0]);
  await grant('editor', 'edit', write[0]);

  expect(await allowed('viewer', cluster.namespace, [...read, ...write, ...never])).toEqual(read);
  await expect
    .poll(() => allowed('editor', cluster.namespace, [...read, ...write, ...never]))
    .toEqual([...read, ...write]);
});

test('edit may send a Command to a Job, but to a queue only with permission to update that queue', async () => {
  await grant('editor', 'edit', 'create commands.bus.volcano.sh');
  const send = (action, kind, name) => {
    const metadata = { generateName: 'command-' };
    const command = {
      apiVersion: 'bus.volcano.sh/v1alpha1',
      kind: 'Command',
      metadata,
      action,
      target: { kind, name },
    };
    return cluster.kubectl('create', '--filename', cluster.writeFile('command.yaml', command), '--as=editor');
  };

  expect(await send('AbortJob', 'Job', 'mine')).toMatch('created');
  // The API server takes up to a second to load a new policy.
  await eventually(() =>
    expect(send('CloseQueue', 'Queue', 'ours')).rejects.toThrow('needs permission to update that Queue'),
  );

  await cluster.kubectl(
    'create',
    'clusterrole',
    'keeper',
    '--verb=update',
    '--resource=queues.scheduling.volcano.sh',
    '--resource-name=ours',
  );
  await cluster.kubectl('create', 'clusterrolebinding', 'keeper', '--clusterrole=keeper', '--user=editor');
  await eventually(() => send('CloseQueue', 'Queue', 'ours'));
  await expect(send('OpenQueue', 'Queue', 'theirs')).rejects.toThrow('needs permission to update that Queue');
});

import fc from 'fast-check';
import sshpk from 'sshpk';
import { describe, expect, test } from 'vitest';
import { compile } from '../../../pkg/controllers/job/blueprint.ts';
import { decide } from '../../../pkg/controllers/job/decide.ts';
import { buildPod } from '../../../pkg/controllers/job/pod.ts';
import { job, task } from '../../support/jobs.ts';

/** What the controller makes of a new Job. */
function plan(tasks, spec) {
  const stored = job('j', tasks, { namespace: 'team', queue: 'q', ...spec });
  stored.metadata.uid = 'uid';
  const blueprint = compile(stored);
  const priorityOf = (name) => (name === 'high' ? 10 : 0);
  const pod = (member) => buildPod(stored, blueprint, member, 'volcano');
  const companions = [...blueprint.plugins.values()].flatMap((plugin) => plugin.companions ?? []);
  return {
    blueprint,
    group: decide({ job: stored, blueprint, pods: [], commands: [], priorityOf, now: 0 }).group,
    pod,
    env: (member) =>
      Object.fromEntries((pod(member).spec.containers[0].env ?? []).map(({ name, value }) => [name, value])),
    companion: (kind, name) => companions.find((each) => each.kind.kind === kind && each.name === name),
  };
}

describe('the PodGroup', () => {
  const container = (name, resources, more) => ({ name, resources, ...more });

  test('takes the settings, labels and annotations of the Job', () => {
    const annotations = { a: '1', 'kubectl.kubernetes.io/last-applied-configuration': '{}' };
    const { group } = plan([task('m'), task('w', 4, { minAvailable: 2 })], {
      priorityClassName: 'high',
      runningEstimate: '1h',
      labels: { user: 'u' },
      annotations,
    });
    expect(group).toMatchObject({
      metadata: {
        name: 'j-uid',
        labels: { user: 'u' },
        annotations: { a: '1', 'rota.sh/running-estimate': '1h' },
      },
      spec: { queue: 'q', priorityClassName: 'high', minMember: 3, minTaskMember: { m: 1, w: 2 } },
    });
    expect(Object.keys(group.metadata.annotations).join()).not.toContain('kubectl');
  });

  test("charges by the kubelet's formula, with limits for missing requests", () => {
    const initContainers = [
      container('side', { requests: { cpu: 1 } }, { restartPolicy: 'Always' }),
      container('init', { requests: { cpu: 4 } }),
    ];
    const containers = [container('app', { limits: { cpu: 2, 'nvidia.com/gpu': 1 } })];
    expect(
      plan([task('w', 2, { initContainers, containers, overhead: { cpu: '250m' } })]).group.spec.minResources,
    ).toEqual({
      cpu: '10500m',
      'requests.cpu': '10500m',
      'limits.cpu': '4500m',
      'nvidia.com/gpu': '2',
      'requests.nvidia.com/gpu': '2',
      pods: '2',
      'count/pods': '2',
    });
  });

  test.each([
    [2, '20'],
    [4, '31'],
    [5, '41'],
  ])('sums %i pods, tasks of higher priority first', (minAvailable, cpu) => {
    const tasks = [
      task('a', 3, { cpu: 1, minAvailable: 1 }),
      task('b', 4, { cpu: 10, minAvailable: 3, priorityClassName: 'high' }),
    ];
    expect(plan(tasks, { minAvailable }).group.spec.minResources.cpu).toBe(cpu);
  });

  test('does not depend on the order of the tasks', () => {
    const sizes = fc.array(fc.tuple(fc.integer({ min: 1, max: 4 }), fc.nat(4), fc.nat(9)), {
      minLength: 2,
      maxLength: 5,
    });
    fc.assert(
      fc.property(sizes, fc.nat(), (list, pick) => {
        const tasks = list.map(([replicas, least, cpu], index) =>
          task(`t${index}`, replicas, { cpu, minAvailable: Math.min(least, replicas) }),
        );
        const minAvailable = 1 + (pick % tasks.reduce((sum, { replicas }) => sum + replicas, 0));
        const { spec } = plan(tasks, { minAvailable }).group;
        expect(spec.minResources.pods).toBe(`${minAvailable}`);
        expect(plan(tasks.toReversed(), { minAvailable }).group.spec).toEqual(spec);
      }),
      { seed: 1, numRuns: 50 },
    );
  });

  test('has subgroups only where whole partitions are less than the whole gang', () => {
    const partitioned = (minPartitions) =>
      plan([task('w', 4, { partitionPolicy: { totalPartitions: 2, partitionSize: 2, minPartitions } })]);
    expect(partitioned(0).group.spec.subGroupPolicy).toBeUndefined();
    expect(partitioned(1).group.spec).toMatchObject({
      minMember: 2,
      subGroupPolicy: [{ subGroupSize: 2, minSubGroups: 1 }],
    });
    expect(partitioned(0).pod('w-2').metadata.labels['volcano.sh/partition-id']).toBe('1');
  });

  test('charges a slot task its slots, and its pods ask for no CPU or memory', () => {
    const resources = { requests: { cpu: 1 }, limits: { cpu: 2, memory: '1Gi' } };
    const options = {
      annotations: { 'rota.sh/slots': '2' },
      container: { resources },
      initContainers: [container('init', resources)],
    };
    const { group, pod } = plan([task('copy', 3, options)]);
    expect(group.spec.minResources).toEqual({
      'rota.sh/slots': '6',
      pods: '3',
      'count/pods': '3',
      'limits.cpu': '6',
      'limits.memory': '3Gi',
    });
    const zeroed = [{ resources: { requests: { cpu: '0', memory: '0' }, limits: resources.limits } }];
    expect(pod('copy-0').spec).toMatchObject({ containers: zeroed, initContainers: zeroed });
  });
});

test('a pod carries the labels and annotations of Volcano, and inherits from the Job', () => {
  const spec = { priorityClassName: 'high', annotations: { 'volcano.sh/preemptable': 'false' } };
  const identity = {
    'volcano.sh/job-name': 'j',
    'volcano.sh/task-spec': 'w',
    'volcano.sh/task-index': '1',
    'volcano.sh/queue-name': 'q',
  };
  expect(plan([task('w', 2, { hostNetwork: true, labels: { own: 'x' } })], spec).pod('w-1')).toMatchObject({
    metadata: {
      name: 'j-w-1',
      ownerReferences: [{ kind: 'Job', uid: 'uid', controller: true }],
      labels: { ...identity, own: 'x', 'volcano.sh/job-namespace': 'team' },
      annotations: {
        ...identity,
        ...spec.annotations,
        'scheduling.k8s.io/group-name': 'j-uid',
        'volcano.sh/job-version': '0',
        'volcano.sh/template-uid': 'j-w',
      },
    },
    spec: { schedulerName: 'volcano', priorityClassName: 'high', dnsPolicy: 'ClusterFirstWithHostNet' },
  });
});

describe('plugins', () => {
  const trainers = [task('master'), task('worker', 2, { initContainers: [{ name: 'init' }] })];
  const decode = (text) => Buffer.from(text, 'base64').toString();

  test("env also reaches init containers, and the template's own value wins", () => {
    const { pod, env } = plan(
      [...trainers, task('own', 1, { container: { env: [{ name: 'VC_TASK_INDEX', value: 'x' }] } })],
      { plugins: { env: null } },
    );
    expect(env('worker-1')).toEqual({ VC_TASK_INDEX: '1', VK_TASK_INDEX: '1' });
    expect(pod('worker-1').spec.initContainers[0].env).toHaveLength(2);
    expect(env('own-0').VC_TASK_INDEX).toBe('x');
  });

  test('svc', () => {
    const { pod, env, companion } = plan([task('my-ps', 2)], {
      plugins: { svc: ['--publish-not-ready-addresses'] },
    });
    expect(companion('ConfigMap', 'j-svc').data).toEqual({
      'my_ps.host': 'j-my-ps-0.j\nj-my-ps-1.j',
      VC_MY_PS_HOSTS: 'j-my-ps-0.j,j-my-ps-1.j',
      VC_MY_PS_NUM: '2',
    });
    expect(companion('Service', 'j').spec).toMatchObject({
      clusterIP: 'None',
      publishNotReadyAddresses: true,
    });
    expect(companion('NetworkPolicy', 'j').spec.policyTypes).toEqual(['Ingress']);
    expect(Object.keys(env('my-ps-0'))).toEqual(['VC_MY_PS_HOSTS', 'VC_MY_PS_NUM']);
    expect(pod('my-ps-1').spec).toMatchObject({
      hostname: 'j-my-ps-1',
      subdomain: 'j',
      containers: [{ volumeMounts: [{ mountPath: '/etc/volcano' }] }],
    });

    const bare = plan(trainers, {
      plugins: { svc: ['--disable-network-policy=true', '--inject-hosts-env=False'] },
    });
    expect([bare.companion('NetworkPolicy', 'j'), bare.env('master-0')]).toEqual([undefined, {}]);
  });

  test('ssh makes a pair of keys, or takes one saved with CRLF', async () => {
    const { pod, companion } = plan(trainers, { plugins: { ssh: ['--ssh-port=2022'] } });
    const secret = companion('Secret', 'j-ssh');
    const keys = await secret.generate();
    const key = sshpk.parsePrivateKey(decode(keys.id_rsa));
    expect([key.type, key.size]).toEqual(['rsa', 2048]);
    expect(sshpk.parseKey(decode(keys.authorized_keys)).fingerprint().matches(key)).toBe(true);
    expect(decode(secret.data.config)).toContain(
      'Host j-worker-1 j-worker-1.j\n  HostName j-worker-1.j\n  Port 2022\n',
    );
    expect(pod('worker-0').spec).toMatchObject({
      volumes: [{ secret: { defaultMode: 0o600 } }],
      initContainers: [{ volumeMounts: [{ mountPath: '/root/.ssh', subPath: '.ssh' }] }],
    });

    const ssh = [
      `--ssh-private-key=${decode(keys.id_rsa).replaceAll('\n', '\r\n')}`,
      '--ssh-key-file-path=/home/u/.ssh',
    ];
    const given = plan(trainers, { plugins: { ssh } });
    expect(given.companion('Secret', 'j-ssh').data).toMatchObject(keys);
    expect(given.pod('master-0').spec.volumes[0].secret.defaultMode).toBe(0o644);
  });

  test('pytorch', () => {
    const { pod, env } = plan(trainers, { plugins: { pytorch: ['--wait-master-enabled=true'] } });
    expect(env('master-0').RANK).toBe('0');
    expect(env('worker-1')).toMatchObject({
      MASTER_ADDR: 'j-master-0.j',
      MASTER_PORT: '23456',
      WORLD_SIZE: '3',
      RANK: '2',
    });
    expect(pod('master-0').spec.containers[0].ports).toEqual([
      { name: 'pytorchjob-port', containerPort: 23456 },
    ]);
    expect(pod('worker-0').spec.initContainers.map(({ name }) => name)).toEqual(['init', 'wait-for-master']);
    expect(pod('master-0').spec.initContainers).toBeUndefined();
  });

  test.each([[['--port=9']], [['-port=9']], [['--port 9']], [['--port', '9']], [[' --port=9 ', '']]])(
    '%j sets the port',
    (pytorch) => {
      const { env, blueprint } = plan(trainers, { plugins: { pytorch } });
      expect([env('master-0').MASTER_PORT, blueprint.notices]).toEqual(['9', []]);
    },
  );

  test('tensorflow', () => {
    const plugins = { tensorflow: ['--chief=master'] };
    expect(JSON.parse(plan(trainers, { plugins }).env('master-0').TF_CONFIG)).toEqual({
      cluster: { chief: ['j-master-0.j:2222'], worker: ['j-worker-0.j:2222', 'j-worker-1.j:2222'] },
      task: { type: 'chief', index: 0 },
    });
    expect(plan([task('worker')], { plugins }).env('worker-0')).not.toHaveProperty('TF_CONFIG');
  });

  test('mpi', () => {
    const { env, pod, blueprint } = plan(trainers, { plugins: { mpi: [] } });
    expect([...blueprint.plugins.keys()]).toEqual(['svc', 'ssh', 'mpi']);
    expect(env('master-0').MPI_HOST).toBe('j-worker-0.j,j-worker-1.j');
    expect(env('worker-0')).not.toHaveProperty('MPI_HOST');
    expect(pod('worker-0').spec.containers[0].ports).toEqual([{ name: 'mpijob-port', containerPort: 22 }]);
  });

  test('ray', () => {
    const { pod, companion } = plan([task('head'), task('worker')], {
      plugins: { ray: ['--headContainer=main', '--workerContainer=main'] },
    });
    expect(pod('head-0').spec.containers[0].command[2]).toBe(
      'ray start --head --block --dashboard-host=0.0.0.0 --port=6379 --dashboard-port=8265 --ray-client-server-port=10001',
    );
    expect(pod('worker-0').spec.containers[0].command).toEqual([
      'sh',
      '-c',
      'ray start --block --address=j-head-0.j:6379',
    ]);
    expect(companion('Service', 'j-head-svc').spec.ports.map(({ name }) => name)).toEqual([
      'gcs',
      'dashboard',
      'client-server',
    ]);
    expect(plan([task('head')], { plugins: { ray: [] } }).blueprint.problem).toContain(
      'task head has no container head',
    );
  });

  test("a template's subdomain stays text in ray's command", () => {
    const tasks = [task('head', 1, { subdomain: 'a; echo b' }), task('worker')];
    const { blueprint } = plan(tasks, {
      plugins: { ray: ['--headContainer=main', '--workerContainer=main'] },
    });
    expect(blueprint.problem).toContain('is not a DNS name');
  });
});

test("a Job passes Volcano's keys on to its pods, and no others", () => {
  const annotations = {
    'volcano.sh/cooldown-time': '5m',
    'volcano.sh/revocable-zone': '*',
    'volcano.sh/jdb-min-available': '1',
  };
  const labels = { 'volcano.sh/cooldown-time': '1m' };
  const { pod } = plan([task('w')], {
    labels: { ...labels, other: 'x' },
    annotations: { ...annotations, other: 'x' },
  });
  const { metadata } = pod('w-0');
  expect(metadata).toMatchObject({ labels, annotations });
  expect([metadata.labels.other, metadata.annotations.other]).toEqual([undefined, undefined]);
});

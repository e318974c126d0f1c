/** Plugins that tell the processes of a distributed framework about each other. */
import { TASK_SPEC } from '../../../api/names.ts';
import type { Blueprint, Task } from '../blueprint.ts';
import { initContainer } from './additions.ts';
import {
  allContainers,
  checkVariable,
  definePlugin,
  hostsOf,
  openPort,
  selectorOf,
  setEnv,
  taskNamed,
} from './plugin.ts';
import { Services } from './svc.ts';

function requireTask(job: Blueprint, name: string, flag: string): Task {
  const task = taskNamed(job, name);
  if (!task) throw new Error(`there is no task ${name}: add it, or name another with --${flag}`);
  return task;
}

const WAIT_FOR_MASTER = `deadline=$(expr "$(date +%s)" + "$WAIT_SECONDS")
until nc -z -w 2 "$MASTER_ADDR" "$MASTER_PORT"; do
  if [ "$(date +%s)" -ge "$deadline" ]; then echo "$MASTER_ADDR:$MASTER_PORT did not answer" >&2; exit 1; fi
  sleep 2
done`;

export const pytorch = definePlugin({
  needs: ['svc'],
  defaults: {
    master: 'master',
    worker: 'worker',
    port: 23456,
    'wait-master-enabled': false,
    'wait-master-timeout': 300,
    'wait-master-image': 'busybox:1.36.1',
  },
  create(args, job) {
    const master = taskNamed(job, args.master);
    const worker = taskNamed(job, args.worker);
    const [address] = hostsOf(job, master);
    if (!master || !address) {
      job.notices.push(`plugin pytorch sets nothing, because there is no pod of task ${args.master}`);
      return {};
    }
    const rendezvous = { MASTER_ADDR: address, MASTER_PORT: args.port };
    const size = master.replicas + (worker && worker !== master ? worker.replicas : 0);
    return {
      decorate(pod, task, index) {
        const { spec } = pod;
        openPort(pod, 'pytorchjob-port', args.port);
        if (task === master) setEnv(spec.containers, { RANK: index });
        else if (task === worker) setEnv(spec.containers, { RANK: master.replicas + index });
        setEnv(spec.containers, { ...rendezvous, WORLD_SIZE: size });
        if (task === master || task !== worker || !args['wait-master-enabled']) return;
        const waiter = initContainer(
          pod,
          'wait-for-master',
          spec.containers[0]!,
          WAIT_FOR_MASTER,
          args['wait-master-image'],
        );
        setEnv([waiter], { ...rendezvous, WAIT_SECONDS: args['wait-master-timeout'] });
        spec.initContainers = [...(spec.initContainers ?? []), waiter];
      },
    };
  },
});

export const tensorflow = definePlugin({
  needs: ['svc'],
  defaults: { ps: 'ps', worker: 'worker', chief: 'chief', evaluator: 'evaluator', port: 2222 },
  create({ port, ...names }, job) {
    if (job.replicas === 1) return {};
    const roles = Object.entries(names).filter(([, name]) => taskNamed(job, name)?.replicas);
    const cluster = Object.fromEntries(
      roles.map(([role, name]) => [
        role,
        hostsOf(job, taskNamed(job, name)).map((host) => `${host}:${port}`),
      ]),
    );
    checkVariable('TF_CONFIG', JSON.stringify(cluster));
    return {
      decorate({ spec }, task, index) {
        const type = roles.find(([, name]) => name === task.name)?.[0] ?? task.name;
        setEnv(spec.containers, { TF_CONFIG: JSON.stringify({ cluster, task: { type, index } }) });
      },
    };
  },
});

export const mpi = definePlugin({
  needs: ['svc', 'ssh'],
  defaults: { master: 'master', worker: 'worker', port: 22 },
  create(args, job) {
    const master = requireTask(job, args.master, 'master');
    const workers = hostsOf(job, taskNamed(job, args.worker)).join();
    checkVariable('MPI_HOST', workers);
    return {
      decorate(pod, task) {
        openPort(pod, 'mpijob-port', args.port);
        if (task === master) setEnv(allContainers(pod), { MPI_HOST: workers });
      },
    };
  },
});

export const ray = definePlugin({
  needs: ['svc'],
  defaults: {
    head: 'head',
    headContainer: 'head',
    worker: 'worker',
    workerContainer: 'worker',
    port: 6379,
    dashboardPort: 8265,
    clientPort: 10001,
  },
  create(args, job) {
    const head = requireTask(job, args.head, 'head');
    const worker = taskNamed(job, args.worker);
    for (const [task, flag] of [
      [head, 'headContainer'],
      [worker, 'workerContainer'],
    ] as const) {
      if (task && !task.template.spec.containers.some(({ name }) => name === args[flag])) {
        throw new Error(`task ${task.name} has no container ${args[flag]}: name another with --${flag}`);
      }
    }
    const [address] = hostsOf(job, head);
    if (!address) throw new Error(`task ${head.name} has no replicas`);
    // It goes into the workers' shell command.
    if (!/^[a-z0-9.-]+$/.test(address)) throw new Error(`the head's address "${address}" is not a DNS name`);
    const ports = Object.entries({
      gcs: args.port,
      dashboard: args.dashboardPort,
      'client-server': args.clientPort,
    });
    const headFlags = `--head --block --dashboard-host=0.0.0.0 --port=${args.port} --dashboard-port=${args.dashboardPort} --ray-client-server-port=${args.clientPort}`;
    const spec = {
      selector: { ...selectorOf(job), [TASK_SPEC]: head.name },
      ports: ports.map(([name, port]) => ({ name, port, targetPort: port })),
    };
    return {
      companions: [{ kind: Services, name: `${job.metadata.name}-head-svc`, spec }],
      decorate(pod, task) {
        if (task !== head && task !== worker) return;
        const wanted = task === head ? args.headContainer : args.workerContainer;
        const container = pod.spec.containers.find(({ name }) => name === wanted)!;
        container.command = [
          'sh',
          '-c',
          `ray start ${task === head ? headFlags : `--block --address=${address}:${args.port}`}`,
        ];
        if (task === head) for (const [name, port] of ports) openPort(pod, name, port, container);
      },
    };
  },
});

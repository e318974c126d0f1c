/** `rota job run`: a Job from flags. */
import { Command } from 'commander';
import { type Job, Jobs, MAX_REPLICAS } from '../api/batch.ts';
import type { StringMap } from '../api/core.ts';
import { GPU } from '../api/names.ts';
import { formatDuration } from '../api/time.ts';
import { type Draft, isApiError } from '../kube/client.ts';
import { addClusterOptions, type ClusterOptions, installOption, withClient } from './client.ts';
import { durationArgument, pairOption, quantityArgument, wholeNumber } from './flags.ts';
import { obstacleIn } from './job-move.ts';
import { examples, type Format, outputOption, print, warn } from './output.ts';

export interface RunOptions extends ClusterOptions {
  image: string;
  replicas: number;
  minAvailable?: number;
  queue?: string;
  cpu: string;
  memory?: string;
  gpus?: number;
  timeLimit?: number;
  retries: number;
  priorityClass?: string;
  env?: StringMap;
  label?: StringMap;
  annotation?: StringMap;
  rotaNamespace: string;
  dryRun?: boolean;
  output?: Format;
}

const TASK = 'worker';

/** A kubelet would expand `$(NAME)` and turn `$$` into `$`. */
const literal = (text: string): string => text.replace(/\$(?=[$(])/g, '$$$$');

export function manifestOf(name: string, command: string[], options: RunOptions): Draft<Job> {
  const { namespace, image, replicas, minAvailable, queue, cpu, memory, gpus, timeLimit, env } = options;
  if (minAvailable !== undefined && minAvailable > replicas)
    throw new Error(`--min-available ${minAvailable} is more than --replicas ${replicas}`);
  if (timeLimit === 0) throw new Error('--time-limit must be more than 0');
  const seconds = timeLimit && Math.ceil(timeLimit / 1000);
  const limits = { ...(memory && { memory }), ...(gpus && { [GPU]: `${gpus}` }) };
  const container = {
    name: 'main',
    image,
    command: command.length > 0 ? command.map(literal) : undefined,
    env: env && Object.entries(env).map(([name, value]) => ({ name, value: literal(value) })),
    resources: { requests: { cpu, ...limits }, limits: memory || gpus ? limits : undefined },
  };
  const { label: labels, annotation: annotations } = options;
  const template = {
    metadata: labels || annotations ? { labels, annotations } : undefined,
    spec: { restartPolicy: 'Never', activeDeadlineSeconds: seconds, containers: [container] },
  };
  return {
    apiVersion: Jobs.apiVersion,
    kind: Jobs.kind,
    metadata: { name, namespace, labels, annotations },
    spec: {
      queue,
      priorityClassName: options.priorityClass,
      runningEstimate: seconds ? formatDuration(seconds * 1000) : undefined,
      // The Job fails on reaching maxRetry, so 1 allows no rerun.
      maxRetry: options.retries + 1,
      policies: [{ event: 'PodFailed', action: 'RestartJob' }],
      plugins:
        replicas > 1 ? { pytorch: [`--master=${TASK}`], svc: ['--inject-hosts-env=false'] } : undefined,
      tasks: [{ name: TASK, replicas, minAvailable, template }],
    },
  };
}

async function submit(name: string, command: string[], options: RunOptions): Promise<void> {
  const manifest = manifestOf(name, command, options);
  if (options.dryRun) return print(options.output, manifest, () => `job/${name} created (dry run)`);
  await withClient(options, async (client, namespace) => {
    const created = await client.create(Jobs, manifest, { strict: true }).catch((error) => {
      if (!isApiError(error, 409)) throw error;
      throw new Error(
        `job "${name}" exists in namespace ${namespace}: choose another name, or run "rota job delete ${name}"`,
      );
    });
    print(options.output, created, () => `job/${name} created`);
    const { queue } = options;
    const obstacle = queue && (await obstacleIn(client, queue, options.rotaNamespace));
    if (obstacle) warn(`${obstacle}, so the job waits; "rota job move" takes it to another`);
  });
}

export const run = addClusterOptions(new Command('run'))
  .description('Submit a Job whose pods start together.')
  .usage('<name> --image <image> [options] [-- command...]')
  .argument('<name>')
  .argument('[command...]', "what each pod runs, after -- (default: the image's own)")
  .requiredOption('--image <image>', 'the container image')
  .option('--replicas <count>', 'how many pods', wholeNumber(1, MAX_REPLICAS), 1)
  .option(
    '--min-available <count>',
    'how many must start together (default: all)',
    wholeNumber(1, MAX_REPLICAS),
  )
  .option('-q, --queue <name>', 'the queue (default: default)')
  .option('--cpu <quantity>', 'CPUs of each pod', quantityArgument('cpu'), '1')
  .option('--memory <quantity>', 'memory of each pod, such as 16Gi', quantityArgument('memory'))
  .option('--gpus <count>', `${GPU} of each pod`, wholeNumber(0, 1024))
  .option('--time-limit <duration>', 'a pod that runs longer fails; such as 90m', durationArgument)
  .option('--retries <count>', 'how often to run all pods again after one fails', wholeNumber(0, 1000), 0)
  .option('--priority-class <name>', 'a PriorityClass')
  .addOption(pairOption('-e, --env <name=value>', 'an environment variable'))
  .addOption(pairOption('-l, --label <key=value>', 'a label of the Job and its pods'))
  .addOption(pairOption('--annotation <key=value>', 'an annotation of the Job and its pods'))
  .option('--dry-run', 'create nothing, and need no cluster; with -o, print the manifest')
  .addOption(outputOption())
  .addOption(installOption())
  .addHelpText(
    'after',
    examples(
      'rota job run train --image pytorch/pytorch --replicas 4 --gpus 8 --queue research -- python train.py',
      'rota job run hello --image busybox --dry-run -o yaml -- echo hello',
    ),
  )
  .action(submit);

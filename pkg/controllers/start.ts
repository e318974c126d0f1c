import { type Connection, Context } from './context.ts';
import { runCronJobController } from './cronjob/controller.ts';
import { configMapName } from './hypernode/config.ts';
import { runHyperNodeController } from './hypernode/controller.ts';
import { runJobController } from './job/controller.ts';
import { runJobFlowController } from './jobflow/controller.ts';
import { runPodGroupController } from './podgroup/controller.ts';
import { runQueueController } from './queue/controller.ts';

export interface Settings {
  schedulerNames: string[];
  /** Where Rota is installed. */
  namespace: string;
}

/** Resolves once the caches have synced and the controllers are at work. */
export async function startControllers(
  connection: Connection,
  { schedulerNames, namespace }: Settings,
): Promise<Context> {
  const context = new Context(connection);
  const mayExpire = runJobFlowController(context);
  runJobController(context, schedulerNames[0]!, mayExpire);
  runCronJobController(context);
  runPodGroupController(context, schedulerNames);
  runQueueController(context, namespace);
  // Volcano's chart tells its controller where the ConfigMap is by these variables.
  const { KUBE_POD_NAMESPACE, HELM_RELEASE_NAME } = process.env;
  runHyperNodeController(context, {
    namespace: KUBE_POD_NAMESPACE || namespace,
    name: configMapName(HELM_RELEASE_NAME || undefined),
  });
  await context.synced();
  return context;
}

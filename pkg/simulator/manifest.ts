/** What a simulation is given: objects as users write them, and the annotations that say when things happen. */
import type { Meta } from '../api/core.ts';

/** An object that no API server has seen yet. */
export interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: Partial<Meta> & { name: string };
  [field: string]: unknown;
}

/** How long after the start the object is created. A PodGroup's pods come with it. */
export const SUBMIT_AT = 'rota.sh/submit-at';
/** How long a pod runs. The sandbox's nodes read it too. */
export const RUN_TIME = 'rota.sh/run-time';
/** How long a pod takes to stop once it is deleted or evicted. */
export const STOP_TIME = 'rota.sh/stop-time';

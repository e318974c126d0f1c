/** For tests of `rota dashboard`. */
import { Nodes, Pods } from '../../pkg/api/core.ts';
import { GROUP_NAME } from '../../pkg/api/names.ts';
import { PodGroups } from '../../pkg/api/scheduling.ts';
import { mirror } from '../../pkg/dashboard/live.ts';
import { VIEWS } from '../../pkg/dashboard/views/index.ts';
import { overviewOf } from '../../pkg/scheduler/overview.ts';
import { Scheduler, WATCHED_KINDS } from '../../pkg/scheduler/scheduler.ts';

/**
 * A dashboard that follows a test world. `view('nodes', { by: 'pool' })` first takes in what has changed.
 * With `namespace`, it has the rights of a tenant.
 */
export function dashboardOf(w, { namespace, usage } = {}) {
  const host = { now: () => w.now, log: w.scheduler.host.log, event() {} };
  const scheduler = new Scheduler(w.scheduler.engine.config, host, { dryRun: true });
  const known = new Map(WATCHED_KINDS.map((kind) => [kind, new Map()]));
  const values = (kind) =>
    w.list(kind).filter(({ metadata }) => !namespace || metadata.namespace === namespace);
  const objects = (kind) => ({
    values: () => values(kind),
    get: (ref) =>
      values(kind).find(({ metadata }) => metadata.name === ref.name && metadata.namespace === ref.namespace),
  });
  const source = {
    namespace,
    version: 0,
    jobs: { get() {}, values: () => [] },
    groups: objects(PodGroups),
    pods: objects(Pods),
    nodes: objects(Nodes),
    usage: usage && { values: () => usage },
    podsOf: (_, group) => values(Pods).filter(({ metadata }) => metadata.annotations[GROUP_NAME] === group),
    cluster: namespace ? undefined : scheduler.cluster,
    snapshot: () => (namespace ? undefined : { scheduler, guessed: false, live: true }),
  };

  function sync() {
    for (const [kind, before] of known) {
      const now = new Map(w.list(kind).map((object) => [object.metadata.uid, object]));
      for (const [uid, old] of before) if (!now.has(uid)) mirror(scheduler, kind, old);
      for (const [uid, object] of now)
        if (before.get(uid)?.metadata.resourceVersion !== object.metadata.resourceVersion)
          mirror(scheduler, kind, before.get(uid), structuredClone(object));
      known.set(kind, now);
    }
    scheduler.follow();
    source.version++;
    source.overview = overviewOf(w.scheduler.engine, w.now);
  }

  return (name, query = {}) => {
    sync();
    return JSON.parse(JSON.stringify(VIEWS.get(`/api/${name}`)(source, query, w.now)));
  };
}

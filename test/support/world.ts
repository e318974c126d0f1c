/** The unit-test harness: the whole scheduler on a virtual clock, with no I/O. */
import { pino } from 'pino';
import { stringify } from 'yaml';
import { Pods } from '../../pkg/api/core.ts';
import { ResourceClaimTemplates } from '../../pkg/api/resource.ts';
import { PodGroups } from '../../pkg/api/scheduling.ts';
import { parseDuration } from '../../pkg/api/time.ts';
import { DEFAULT_CONFIG, loadConfig } from '../../pkg/framework/config.ts';
import { CATALOG } from '../../pkg/scheduler/catalog.ts';
import { WATCHED_KINDS } from '../../pkg/scheduler/scheduler.ts';
import { World } from '../../pkg/simulator/world.ts';

export const START = Date.parse('2026-01-01T00:00:00Z');
const ms = (time) => (typeof time === 'string' ? parseDuration(time) : time);

/**
 * Volcano's default config with more plugins. Each key is a plugin and its arguments; one that the
 * default has keeps its place, `false` removes it, and any other joins the second tier.
 */
export function configWith(
  plugins = {},
  actions = 'enqueue, allocate, backfill, requeue',
  configurations = {},
) {
  const first = ['priority', 'gang', 'conformance'];
  const second = [
    ...new Set(['overcommit', 'drf', 'predicates', 'proportion', 'nodeorder', ...Object.keys(plugins)]),
  ];
  const tier = (names) => ({
    plugins: names
      .filter((name) => plugins[name] !== false)
      .map((name) => ({ name, arguments: plugins[name] })),
  });
  return {
    actions,
    tiers: [tier(first), tier(second.filter((name) => !first.includes(name)))],
    configurations: Object.entries(configurations).map(([name, args]) => ({ name, arguments: args })),
  };
}

class TestWorld extends World {
  /** Each request of the scheduler but reads: `{ verb, kind, name, subresource, body, at }`. */
  writes = [];
  /** `{ kind, name, type, reason, message }` */
  events = [];
  /** What plugins threw. */
  faults = [];
  cycles = 0;
  /** Return an error to refuse a request. One with `applied: true` is thrown after the request took effect. */
  intercept = (_request) => undefined;

  serve = (request) => {
    const { verb, kind, ref, subresource, body } = request;
    if (verb !== 'get' && verb !== 'list')
      this.writes.push({ verb, kind: kind.kind, name: ref.name, subresource, body, at: this.now });
    const error = this.intercept(request);
    const answer = !error || error.applied ? this.api.serve(request) : undefined;
    if (error) throw error;
    return answer;
  };

  /** Creates objects, or arrays of them. Nothing runs until `advance`. */
  apply(...manifests) {
    for (const object of manifests.flat(Infinity))
      this.api.create(
        [...WATCHED_KINDS, ResourceClaimTemplates].find(({ kind }) => kind === object.kind),
        object,
      );
    return this;
  }

  /** By default, long enough for the status to be written. */
  advance(time = '2s') {
    this.runUntil(this.now + ms(time));
    return this;
  }

  /** A name may be `namespace/name`. */
  get(kind, name) {
    return this.api.get(kind, refOf(kind, name));
  }

  list(kind) {
    return this.api.list(kind);
  }

  patch(kind, name, patch) {
    this.api.patch(kind, refOf(kind, name), patch);
    return this;
  }

  delete(kind, name) {
    this.api.delete(kind, refOf(kind, name));
    return this;
  }

  /** Makes a pod exit now, or as soon as it runs. */
  finish(name, exitCode = 0) {
    const annotations = { 'rota.sh/run-time': '0s', 'rota.sh/exit-code': String(exitCode) };
    return this.patch(Pods, name, { metadata: { annotations } });
  }

  phase(name) {
    return this.get(PodGroups, name).status?.phase ?? 'Pending';
  }

  /** The PodGroup's condition of this type, if it is True. */
  condition(name, type) {
    return this.get(PodGroups, name).status?.conditions?.find(
      (each) => each.type === type && each.status === 'True',
    );
  }

  waitOf(name) {
    return this.condition(name, 'Unschedulable');
  }

  podCondition(name) {
    return this.get(Pods, name).status?.conditions?.find(({ type }) => type === 'PodScheduled');
  }

  nodeOf(name) {
    return this.get(Pods, name).spec.nodeName;
  }

  /** The names of the pods that are on nodes and not finished. */
  bound(prefix = '') {
    return this.list(Pods)
      .filter(({ metadata, spec }) => spec.nodeName && metadata.name.startsWith(prefix))
      .filter(({ status }) => status?.phase !== 'Succeeded' && status?.phase !== 'Failed')
      .map(({ metadata }) => metadata.name);
  }

  /** `{ a: [cpu, memory] }`, each from 0 to 1. A scheduler that restarts is told again. */
  measure(loads) {
    this.loads = new Map(Object.entries(loads).map(([name, [cpu, memory]]) => [name, { cpu, memory }]));
    this.scheduler.setLoads(this.loads);
    return this;
  }

  /** The new process has new plugins. */
  restart(config = this.loadConfig()) {
    super.restart(config);
    if (this.loads) this.scheduler.setLoads(this.loads);
  }

  /** The scheduler's model of a job. */
  job(name) {
    return this.scheduler.cluster.jobs.get(name.includes('/') ? name : `default/${name}`);
  }
}

function refOf(kind, name) {
  const [first, second] = name.split('/');
  return second
    ? { namespace: first, name: second }
    : { namespace: kind.namespaced ? 'default' : undefined, name };
}

/**
 * `config` is YAML text or an object. `plugins` and `actions` join the built-in ones. An error in the
 * log, such as a plugin's exception, throws, unless `tolerateFaults` is set.
 */
export function world({
  config = DEFAULT_CONFIG,
  plugins = [],
  actions = [],
  tolerateFaults,
  watchLag,
  ...rest
} = {}) {
  const catalog = {
    ...CATALOG,
    plugins: [...plugins, ...CATALOG.plugins],
    actions: [...actions, ...CATALOG.actions],
  };
  const load = (given) =>
    loadConfig(typeof given === 'string' ? given : stringify(given), 'test.yaml', catalog);
  const log = pino({ enabled: false });
  const host = {
    log: Object.assign(Object.create(log), {
      error({ err }) {
        if (!tolerateFaults) throw err;
      },
    }),
    event: ({ kind, name }, type, reason, message) => made.events.push({ kind, name, type, reason, message }),
  };
  const made = new TestWorld(load(config), { now: START, host, watchLag: ms(watchLag), ...rest });
  made.onCycle = ({ faults }) => {
    made.cycles++;
    made.faults.push(...faults);
  };
  made.loadConfig = () => load(config);
  made.reconfigure = (next) => {
    made.scheduler.configure(load(next));
    config = next;
  };
  return made;
}

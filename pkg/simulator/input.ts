/** Reads what is to be simulated: manifests, a dump of a cluster, or a trace. */
import { distance } from 'fastest-levenshtein';
import { z } from 'zod';
import { type Job, Jobs } from '../api/batch.ts';
import { type Kind, type Node, Nodes } from '../api/core.ts';
import { JobTemplates } from '../api/flow.ts';
import { MAX_QUEUE_DEPTH, ROOT_QUEUE } from '../api/names.ts';
import { PodGroups, Queues } from '../api/scheduling.ts';
import { parseDuration, parseTime } from '../api/time.ts';
import { CONFIG_KEY, type Discovery, readDiscovery } from '../controllers/hypernode/config.ts';
import { compile } from '../controllers/job/blueprint.ts';
import { unknownWord } from '../framework/suggest.ts';
import { simulatedNode } from '../sandbox/node.ts';
import { isTree, type Path, readDocuments, type Source, type Tree, valueAt } from './documents.ts';
import { type Manifest, RUN_TIME, STOP_TIME, SUBMIT_AT } from './manifest.ts';
import { amounts, podSpec, SCHEMAS } from './schemas.ts';
import { treeFaults, withDiscovered } from './topology.ts';
import { readTrace } from './trace.ts';

export interface Input {
  /** Checked, with their defaults and namespaces. */
  objects: { kind: Kind; manifest: Manifest }[];
  /** The newest timestamp in the files, if they have any. */
  newest: number | undefined;
  warnings: string[];
}

/** Timestamps of what has happened. A deletionTimestamp or a next attempt lies ahead. */
const PAST =
  /^(creationTimestamp|last\w+Time|startTime|startedAt|finishedAt|scheduler\.rota\.sh\/admitted-at)$/;
const QUANTITIES = [['capability'], ['deserved'], ['guarantee', 'resource'], ['minResources']];
const MAX_WARNINGS = 20;

/** A quoted number, a bare label value or a keyword in another case has one meaning, so it is taken as meant. */
function retyped(value: unknown, issue: z.core.$ZodIssue): unknown {
  if (isTree(value) || value === undefined) return undefined;
  const text = `${value}`.trim();
  if (issue.code === 'invalid_value')
    return issue.values.find((word) => String(word).toLowerCase() === text.toLowerCase());
  const expected = issue.code === 'invalid_type' && issue.expected;
  if (expected === 'number' && /^[+-]?\d+(\.0)?$/.test(text)) return Number(text);
  if (expected === 'boolean' && /^(true|yes|on|false|no|off)$/i.test(text))
    return /^(true|yes|on)$/i.test(text);
  return expected === 'string' && text ? text : undefined;
}

function* dropped(given: unknown, kept: unknown, path: Path): Generator<Path> {
  if (given === kept || !isTree(given) || !isTree(kept)) return;
  for (const key of Object.keys(given)) {
    if (Object.hasOwn(kept, key))
      yield* dropped(given[key], kept[key], [...path, Array.isArray(given) ? Number(key) : key]);
    else yield [...path, key];
  }
}

function newestIn(tree: object): number {
  let newest = -Infinity;
  for (const [key, value] of Object.entries(tree)) {
    if (isTree(value)) newest = Math.max(newest, newestIn(value));
    else if (PAST.test(key)) newest = Math.max(newest, parseTime(`${value}`) ?? newest);
  }
  return newest;
}

class Reader {
  readonly objects = new Map<string, Input['objects'][number] & Pick<Source, 'where'>>();
  readonly #warnings = new Map<string, { where: string; count: number }>();
  readonly #uids = new Set<string | undefined>();
  #source!: Source;
  /** From the controller's ConfigMap, if the input has that. */
  discovery: Discovery | undefined;

  get warnings(): string[] {
    return [...this.#warnings].map(
      ([text, { where, count }]) => `${where}: ${text}${count > 1 ? ` (${count} times)` : ''}`,
    );
  }

  read(source: Source): void {
    this.#source = source;
    if (this.#readDiscovery()) return;
    const kind = this.#kind();
    if (!kind) return;
    const manifest = this.#parse(SCHEMAS.get(kind)!, []) as Manifest;
    const { metadata } = manifest;
    metadata.namespace = kind.namespaced ? metadata.namespace || 'default' : undefined;
    metadata.managedFields = undefined;
    // An object that was copied within a dump is a new one.
    if (this.#uids.has(metadata.uid)) delete metadata.uid;
    this.#uids.add(metadata.uid);
    this.#checkTimes([]);
    if (kind === Queues || kind === PodGroups)
      for (const path of QUANTITIES) this.#parse(amounts, ['spec', ...path]);
    if (kind === Nodes) this.#completeNode(manifest as Node & Manifest);
    if (kind === Jobs || kind === JobTemplates) this.#checkJob(manifest as Job & Manifest);
    const key = `${kind.kind} ${metadata.namespace ? `${metadata.namespace}/` : ''}${metadata.name}`;
    const first = this.objects.get(key);
    if (first) this.#fail([], `${key} is given twice; the first is at ${first.where()}`);
    this.objects.set(key, { kind, manifest, where: source.where });
  }

  checkQueueDepth(): void {
    for (const { kind, manifest, where } of this.objects.values()) {
      const line = new Set<unknown>();
      let queue: Manifest | undefined = kind === Queues ? manifest : undefined;
      while (queue && queue.metadata.name !== ROOT_QUEUE && !line.has(queue)) {
        if (line.add(queue).size > MAX_QUEUE_DEPTH)
          throw new Error(
            `${where(['spec', 'parent'])}: queue ${manifest.metadata.name} lies deeper than the limit of ${MAX_QUEUE_DEPTH} levels below root`,
          );
        queue = this.objects.get(`Queue ${valueAt(queue, ['spec', 'parent'])}`)?.manifest;
      }
    }
  }

  #readDiscovery(): boolean {
    const path = ['data', CONFIG_KEY];
    const text = valueAt(this.#source.value, path);
    if (typeof text !== 'string') return false;
    if (this.discovery) this.#fail([], 'the settings of topology discovery are given twice');
    this.discovery = readDiscovery(text, `${this.#source.where(path)}: ${CONFIG_KEY}`);
    return true;
  }

  #kind(): Kind | undefined {
    const { apiVersion, kind } = isTree(this.#source.value) ? this.#source.value : ({} as Tree);
    if (typeof kind !== 'string' || typeof apiVersion !== 'string')
      this.#fail([], 'expected a Kubernetes object, with apiVersion and kind');
    const kinds = [...SCHEMAS.keys()];
    const named = kinds.find((each) => each.kind.toLowerCase() === kind.trim().toLowerCase());
    if (named?.apiVersion === apiVersion.trim().toLowerCase()) return named;
    const doubt = named
      ? `the ${named.kind} of ${named.apiVersion} is`
      : /did you.*/.exec(
          unknownWord(
            'kind',
            kind,
            kinds.map((each) => each.kind),
          ),
        )?.[0];
    this.#warn(['kind'], `${kind} of ${apiVersion} is not simulated${doubt ? `; ${doubt}` : ''}`);
    return undefined;
  }

  #parse<Schema extends z.ZodType>(schema: Schema, path: Path): z.output<Schema> {
    const given = valueAt(this.#source.value, path);
    const { data, error } = schema.safeParse(given);
    for (const issue of error?.issues ?? []) {
      const value = valueAt(given, issue.path);
      const meant = retyped(value, issue);
      if (meant === undefined || meant === value)
        this.#fail(
          [...path, ...issue.path],
          value === undefined ? 'is missing' : issue.message.replace('Invalid input: ', ''),
        );
      if (typeof value === 'number' && typeof meant === 'string')
        this.#checkUnchanged([...path, ...issue.path], meant);
      (valueAt(given, issue.path.slice(0, -1)) as Tree)[issue.path.at(-1)!] = meant;
    }
    if (error) return this.#parse(schema, path);
    for (const field of dropped(given, data, path))
      this.#warn(field, `the unknown field ${z.core.toDotPath(field).replace(/\[\d+]/g, '[]')} is left out`);
    return data;
  }

  /** YAML reads 12.10 as 12.1 and 007 as 7, which as text are other values. */
  #checkUnchanged(path: Path, read: string): void {
    const written = this.#source.written?.(path) ?? read;
    if (written !== read)
      this.#fail(
        path,
        `${written} is read as the number ${read}, where Kubernetes wants a string; write "${written}"`,
      );
  }

  #checkTimes(owner: Path): void {
    const annotations = [...owner, 'metadata', 'annotations'];
    for (const key of [SUBMIT_AT, RUN_TIME, STOP_TIME]) {
      for (const other of Object.keys(valueAt(this.#source.value, annotations) ?? {}))
        if (other !== key && distance(other.toLowerCase(), key) <= 2)
          this.#warn(
            [...annotations, other],
            `the annotation ${other} has no effect; did you mean "${key}"?`,
          );
      const path = [...annotations, key];
      const text = valueAt(this.#source.value, path);
      if (text !== undefined && key === SUBMIT_AT && owner.length > 0)
        this.#warn(path, `${key} has no effect on a template; put it on the Job`);
      if (text !== undefined && parseDuration(`${text}`) === undefined)
        this.#fail(path, `"${text}" is not a duration; write it like 90s or 1h30m`);
    }
  }

  /** A node that somebody typed need only say what it offers. */
  #completeNode(node: Node): void {
    const offered = node.status?.allocatable ?? node.status?.capacity;
    if (!offered && !node.metadata.uid)
      this.#fail(['status', 'allocatable'], 'is missing, so the node offers nothing');
    const { metadata, status } = simulatedNode(node.metadata.name, offered ?? {}, node.metadata.labels);
    node.metadata.labels = metadata.labels;
    if (offered) node.status = { ...status, ...node.status, allocatable: status.allocatable };
  }

  #checkJob(job: Job): void {
    for (const [index, { template }] of job.spec.tasks.entries()) {
      const path = ['spec', 'tasks', index, 'template'];
      template.spec = this.#parse(podSpec, [...path, 'spec']) as typeof template.spec;
      this.#checkTimes(path);
    }
    const { problem } = compile(job);
    if (problem) this.#fail(['spec'], problem);
  }

  #warn(path: Path, text: string): void {
    const known = this.#warnings.get(text);
    if (known) known.count++;
    else if (this.#warnings.size < MAX_WARNINGS)
      this.#warnings.set(text, { where: this.#source.where(path), count: 1 });
  }

  #fail(path: Path, message: string): never {
    throw new Error(
      `${this.#source.where(path)}: ${path.length > 0 ? `${z.core.toDotPath(path)}: ` : ''}${message}`,
    );
  }
}

/** Throws `file:line: cause` for the first fault. A file whose name ends in .csv or .tsv is a trace. */
export function readInput(
  files: Iterable<{ name: string; text: string }>,
  { gpuFractions = false } = {},
): Input {
  const reader = new Reader();
  const empty: string[] = [];
  for (const { name, text } of files) {
    if (text.includes('\0')) throw new Error(`${name}:1: not UTF-8 text; save it as UTF-8`);
    const sources = /\.[ct]sv$/i.test(name)
      ? readTrace(text, name, true, gpuFractions).map(({ manifest, line }) => ({
          value: manifest,
          where: () => `${name}:${line}`,
        }))
      : readDocuments(text, name);
    const [before, discovery] = [reader.objects.size, reader.discovery];
    for (const source of sources) reader.read(source);
    if (reader.objects.size === before && reader.discovery === discovery)
      empty.push(`${name}: holds nothing to simulate`);
  }
  reader.checkQueueDepth();
  const order = [...SCHEMAS.keys()];
  const given = [...reader.objects.values()].map(({ kind, manifest }) => ({ kind, manifest }));
  const objects = withDiscovered(given, reader.discovery?.types).sort(
    (a, b) => order.indexOf(a.kind) - order.indexOf(b.kind),
  );
  const newest = objects.reduce((time, { manifest }) => Math.max(time, newestIn(manifest)), -Infinity);
  return {
    objects,
    newest: Number.isFinite(newest) ? newest : undefined,
    warnings: [
      ...reader.warnings,
      ...(reader.discovery?.warnings ?? []),
      ...treeFaults(objects).slice(0, MAX_WARNINGS),
      ...empty,
    ],
  };
}

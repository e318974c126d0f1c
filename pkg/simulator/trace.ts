/** Reads the CSV files of Alibaba's GPU cluster trace (cluster-trace-gpu-v2023) as manifests. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Info, parse } from 'csv-parse/sync';
import { DEFAULT_QUEUE, GPU, GPU_MODEL_LABEL, GROUP_NAME } from '../api/names.ts';
import { PodGroups } from '../api/scheduling.ts';
import { MAX_CARDS, VGPU_MEMORY, VGPU_NUMBER } from '../api/vgpu.ts';
import { withCards } from '../sandbox/device-plugin.ts';
import { simulatedNode } from '../sandbox/node.ts';
import { type Manifest, RUN_TIME, SUBMIT_AT } from './manifest.ts';

/** With fractions, a card's memory is counted in the trace's thousandths, and only that limits its tenants. */
const CARD = { memory: 1000, slots: 1000 };
const MAX_LINE = 10_000;
const NODE_COLUMNS = ['sn', 'cpu_milli', 'memory_mib', 'gpu', 'model'];
const POD_COLUMNS = ['name', 'cpu_milli', 'memory_mib', 'num_gpu', 'gpu_spec'];
const TIME_COLUMNS = ['creation_time', 'deletion_time', 'scheduled_time'];

class Row {
  constructor(
    readonly header: string[],
    readonly cells: string[],
  ) {}

  text(column: string): string {
    return this.cells[this.header.indexOf(column)] ?? '';
  }

  name(column: string): string {
    const text = this.text(column);
    if (/^((grand |sub)?totals?|sum)$/i.test(text))
      throw new Error(`${column}: "${text}" looks like a row of sums; delete the row, or rename it`);
    if (/^[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?$/i.test(text)) return text.toLowerCase();
    throw new Error(`${column}: ${JSON.stringify(text.slice(0, 80))} is not a name that Kubernetes takes`);
  }

  /** `12.0` is twelve, but `12.000` and `12,000` could be twelve thousand, and `1.2E+04` may have been rounded. */
  count(column: string): number {
    const text = this.text(column);
    if (/^\+?\d{1,15}(\.00?)?$/.test(text)) return Number.parseInt(text, 10);
    const [, decimals = '', exponent] = /^\d(?:\.(\d+))?e\+?(\d+)$/i.exec(text) ?? [];
    if (decimals.length >= Number(exponent) && Number.isSafeInteger(Number(text))) return Number(text);
    throw new Error(
      `${column}: ${JSON.stringify(text.slice(0, 80))} is not a whole number; write digits only`,
    );
  }

  resources(gpuColumn: string): Record<string, string> {
    const gpus = this.count(gpuColumn);
    const [cpu, memory] = [`${this.count('cpu_milli')}m`, `${this.count('memory_mib')}Mi`];
    return { cpu, memory, ...(gpus > 0 && { [GPU]: `${gpus}` }) };
  }

  /** Models are matched as label values, so they are put in one letter case. */
  models(column: string): string[] {
    return [
      ...new Set(
        this.text(column)
          .toUpperCase()
          .split('|')
          .map((model) => model.trim()),
      ),
    ].filter(Boolean);
  }
}

function nodeOf(row: Row, fractions: boolean): Manifest[] {
  const [model] = row.models('model');
  const size = row.resources('gpu');
  const { [GPU]: gpus = 0, ...plain } = size;
  const node = simulatedNode(
    row.name('sn'),
    fractions ? plain : size,
    model ? { [GPU_MODEL_LABEL]: model } : {},
  );
  if (fractions && Number(gpus) > MAX_CARDS)
    throw new Error(`gpu: ${gpus} is over the limit of ${MAX_CARDS} cards`);
  return [fractions ? withCards(node, Number(gpus), { ...CARD, type: `NVIDIA-${model ?? 'GPU'}` }) : node];
}

/** What the pod asks for, and what its queue is charged. */
function sizeOf(row: Row, fractions: boolean): Record<'requests' | 'minResources', Record<string, string>> {
  const whole = row.resources('num_gpu');
  const { [GPU]: number, ...plain } = whole;
  if (!fractions || !number) return { requests: whole, minResources: whole };
  const part = row.count('gpu_milli');
  if (part < 1 || part > CARD.memory) throw new Error(`gpu_milli: ${part} is not from 1 to ${CARD.memory}`);
  const requests = { ...plain, [VGPU_NUMBER]: number, [VGPU_MEMORY]: `${part}` };
  return { requests, minResources: { ...requests, [VGPU_MEMORY]: `${part * Number(number)}` } };
}

/** A pod that was never scheduled in the trace runs for as long as it existed there. */
function timesOf(row: Row): { submitAt: string; runTime: string } {
  const since = row.text('scheduled_time') ? 'scheduled_time' : 'creation_time';
  const seconds = row.count('deletion_time') - row.count(since);
  if (seconds < 0) throw new Error(`deletion_time is before ${since}`);
  return { submitAt: `${row.count('creation_time')}s`, runTime: `${seconds}s` };
}

/** `num_gpu` is 1 for a pod that shares a GPU, so it is the request rounded up. */
function jobOf(row: Row, timed: boolean, fractions: boolean): Manifest[] {
  const name = row.name('name');
  const { requests, minResources } = sizeOf(row, fractions);
  const values = row.models('gpu_spec');
  const times = timed ? timesOf(row) : undefined;
  const nodeSelectorTerms = [{ matchExpressions: [{ key: GPU_MODEL_LABEL, operator: 'In', values }] }];
  const { cpu: _cpu, memory: _memory, ...limits } = requests;
  const resources = { requests, ...(Object.keys(limits).length > 0 && { limits }) };
  return [
    {
      apiVersion: PodGroups.apiVersion,
      kind: 'PodGroup',
      metadata: { name, ...(times && { annotations: { [SUBMIT_AT]: times.submitAt } }) },
      spec: { minMember: 1, minResources, queue: DEFAULT_QUEUE },
    },
    {
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name, annotations: { [GROUP_NAME]: name, ...(times && { [RUN_TIME]: times.runTime }) } },
      spec: {
        schedulerName: 'volcano',
        restartPolicy: 'Never',
        containers: [{ name: 'main', image: 'busybox', resources }],
        ...(values.length > 0 && {
          affinity: {
            nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
          },
        }),
      },
    },
  ];
}

/**
 * A list of nodes gives Nodes. A list of pods gives a PodGroup and a Pod for each, which carry their arrival
 * and run time if `timed`. With `fractions`, GPUs are cards that pods share. Lines above the header are passed over. Throws `file:line: cause`.
 */
export function readTrace(
  text: string,
  file: string,
  timed = true,
  fractions = false,
): { manifest: Manifest; line: number }[] {
  const long = text.split(/\r\n?|\n/).findIndex((line) => line.length > MAX_LINE);
  if (long >= 0)
    throw new Error(`${file}:${long + 1}: the line is longer than the limit of ${MAX_LINE} characters`);
  let records: { record: string[]; info: Info }[];
  try {
    records = parse(text, {
      bom: true,
      comment: '#',
      comment_no_infix: true,
      delimiter: [',', ';', '\t'],
      info: true,
      // A quoted value can span lines.
      max_record_size: MAX_LINE,
      record_delimiter: ['\r\n', '\n', '\r'],
      relax_column_count: true,
      skip_records_with_empty_values: true,
      trim: true,
    }) as unknown as typeof records;
  } catch (error) {
    throw new Error(`${file}:${(error as { lines?: number }).lines ?? 1}: ${(error as Error).message}`);
  }
  const columns = (record: string[]) => record.map((cell) => cell.toLowerCase().replace(/[\s-]+/g, '_'));
  const start = records.findIndex(({ record }) => columns(record).includes('cpu_milli'));
  if (start < 0)
    throw new Error(`${file}:1: no header line has the column cpu_milli, so this is not a trace`);
  const header = columns(records[start]!.record);
  const isNodes = header.includes('sn') || (header.includes('gpu') && !header.includes('num_gpu'));
  const podColumns = [...POD_COLUMNS, ...(timed ? TIME_COLUMNS : []), ...(fractions ? ['gpu_milli'] : [])];
  for (const column of isNodes ? NODE_COLUMNS : podColumns) {
    const found = header.filter((each) => each === column).length;
    if (found === 1) continue;
    const problem = found === 0 ? 'lacks' : 'repeats';
    throw new Error(`${file}:${records[start]!.info.lines}: the header ${problem} the column ${column}`);
  }
  const rows = records.slice(start + 1);
  // A separator may end every row. In some rows only, it is one within a value, which shifts the columns.
  const width = Math.max(
    header.length,
    rows.reduce((least, { record }) => Math.min(least, record.length), Infinity),
  );
  const named = header.findLastIndex(Boolean) + 1;
  return rows.flatMap(({ record, info: { lines: line } }) => {
    try {
      if (record.length > width || record.slice(header.length).some(Boolean))
        throw new Error(`${record.length} values under ${header.length} columns`);
      if (record.length < named)
        throw new Error(`the row is cut short: ${record.length} values under ${named} columns`);
      const row = new Row(header, record);
      return (isNodes ? nodeOf(row, fractions) : jobOf(row, timed, fractions)).map((manifest) => ({
        manifest,
        line,
      }));
    } catch (error) {
      throw new Error(`${file}:${line}: ${(error as Error).message}`);
    }
  });
}

/** The trace in a directory as one backlog whose pods never end: all nodes, and the pods of gpuspec33. */
export function loadBacklog(directory: string): Record<'nodes' | 'groups' | 'pods', Manifest[]> {
  const all = ['openb_node_list_all_node.csv', 'openb_pod_list_gpuspec33.csv'].flatMap((name) => {
    const file = join(directory, name);
    return readTrace(readFileSync(file, 'utf8'), file, false).map(({ manifest }) => manifest);
  });
  const ofKind = (wanted: string) => all.filter(({ kind }) => kind === wanted);
  return { nodes: ofKind('Node'), groups: ofKind('PodGroup'), pods: ofKind('Pod') };
}

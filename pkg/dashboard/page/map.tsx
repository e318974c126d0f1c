/** Groups of nodes, with a cell for each GPU. */
import type { Gauge, Holding, JobRef, NodeGroup, NodeTile } from '../protocol.ts';
import { count, percent, plural, useKeys } from './parts.tsx';
import { jobHref, withFilters } from './route.ts';

/** A node that offers more than this, as with time-slicing, gets a bar. */
const MAX_CELLS = 16;

/** The least part of a bar that has room for its queue's letters. */
const LETTERED = 0.08;

const isSame = (a: JobRef | undefined, b: JobRef): boolean =>
  a?.namespace === b.namespace && a.group === b.group;
const usedOf = ({ holdings }: Gauge): number => holdings.reduce((sum, { amount }) => sum + amount, 0);
const ownerOf = ({ job, queue }: Holding): string =>
  job ? `${job.namespace}/${job.name}${queue ? `, queue ${queue}` : ''}` : (queue ?? 'another scheduler');

export function Stack({ gauge, unit, size = '' }: { gauge: Gauge; unit: string; size?: string }) {
  const keyOf = useKeys();
  const label = `${count(usedOf(gauge))} of ${count(gauge.total)} ${unit} in use`;
  return (
    <div class={`stack ${size}`} role="img" aria-label={label} title={label}>
      {gauge.holdings.map((each) => (
        <i
          key={`${each.queue} ${each.job?.group}`}
          class={keyOf(each.queue).paint}
          style={{ width: percent(each.amount, gauge.total) }}
          title={`${ownerOf(each)}: ${count(each.amount)} ${unit}`}
        >
          {size === 'tall' && each.amount >= LETTERED * gauge.total && keyOf(each.queue).letters}
        </i>
      ))}
    </div>
  );
}

const cells = (length: number, kind: string, text: string) =>
  Array.from({ length }, (_, index) => (
    <span key={index} class={`cell ${kind}`}>
      {text}
    </span>
  ));

export const FREE = {
  free: '',
  reserved: '◆',
  stranded: '!',
  offline: '✕',
};

/** With `focus`, all but that job fades. */
function Tile({ tile, focus }: { tile: NodeTile; focus?: JobRef }) {
  const keyOf = useKeys();
  const { name, model, offline, reservedFor, stranded, gpus, cpu, slots } = tile;
  const state = offline
    ? 'offline'
    : reservedFor.length > 0
      ? 'reserved'
      : stranded > 0
        ? 'stranded'
        : 'free';
  const free = Math.max(0, gpus.total - usedOf(gpus));
  const idle: [keyof typeof FREE, number][] =
    state === 'stranded'
      ? [
          ['free', free - stranded],
          [state, stranded],
        ]
      : [[state, free]];
  const isDrawn = gpus.total > 0 && gpus.total <= MAX_CELLS;
  const isFocused =
    focus &&
    [...reservedFor, ...[gpus, cpu].flatMap(({ holdings }) => holdings.map(({ job }) => job))].some((job) =>
      isSame(job, focus),
    );
  return (
    <li class={`tile is-${state}${isFocused ? ' focused' : ''}`}>
      <div class="title" title={model ? `${name}: ${model}` : name}>
        <span>{name}</span>
        {offline && <span class="tag bad">{offline}</span>}
        {state === 'stranded' && <span class="tag waits">stranded</span>}
        {!offline && reservedFor[0] && (
          <a
            class="tag kept"
            href={jobHref(reservedFor[0])}
            title={`Reserved for ${reservedFor.map((job) => job.name).join(', ')}`}
          >
            reserved
          </a>
        )}
      </div>
      {isDrawn && (
        <div class="cells">
          {gpus.holdings.map((each) => {
            const { paint, letters } = keyOf(each.queue);
            const label = `${plural(each.amount, 'GPU')}: ${ownerOf(each)}`;
            const faded = focus && !isSame(each.job, focus) ? 'faded' : undefined;
            return (
              <a
                key={`${each.queue} ${each.job?.group}`}
                class={faded}
                href={each.job && jobHref(each.job)}
                title={label}
                aria-label={label}
              >
                {cells(Math.min(each.amount, MAX_CELLS), paint, letters)}
              </a>
            );
          })}
          {idle.map(([kind, length]) => {
            const label = `${plural(length, 'GPU')} ${kind}`;
            return (
              length > 0 && (
                <span key={kind} role="img" aria-label={label} title={label}>
                  {cells(length, kind, FREE[kind])}
                </span>
              )
            );
          })}
        </div>
      )}
      {gpus.total > MAX_CELLS && <Stack gauge={gpus} unit="GPUs" size="tall" />}
      {slots && <Stack gauge={slots} unit="slots" size="tall" />}
      <Stack gauge={cpu} unit="CPUs" size={gpus.total > 0 || slots ? 'thin' : 'tall'} />
    </li>
  );
}

function summaryOf({ name, nodes, gpus, free, tiles }: NodeGroup): string {
  const [model, ...others] = new Set(tiles?.map(({ model }) => model));
  const size = gpus > 0 ? `${count(free)} of ${plural(gpus, 'GPU')} free` : plural(nodes, 'node');
  return model && model !== name && others.length === 0 ? `${model} · ${size}` : size;
}

const troublesOf = ({ stranded, reserved, offline }: NodeGroup): string[] =>
  [
    offline > 0 && `${plural(offline, 'node')} offline`,
    reserved > 0 && `${plural(reserved, 'node')} reserved`,
    stranded > 0 && `${plural(stranded, 'GPU')} stranded`,
  ].filter((text) => text !== false);

export function NodeMap({ groups, focus }: { groups: NodeGroup[]; focus?: JobRef }) {
  return (
    <div class={groups[0]?.tiles ? 'groups' : 'groups closed'}>
      {groups.map((group) => {
        const { name, tiles, use, gpus, stranded, reserved, offline } = group;
        const summary = summaryOf(group);
        if (tiles)
          return (
            <section
              key={name}
              class={tiles.length > 8 ? 'card group whole' : 'card group'}
              aria-label={name}
            >
              <h3>
                {name} <small>{summary}</small>
              </h3>
              <ul class="tiles">
                {tiles.map((tile) => (
                  <Tile key={tile.name} tile={tile} focus={focus} />
                ))}
              </ul>
            </section>
          );
        const state =
          offline > 0 ? 'offline' : reserved > 0 ? 'reserved' : stranded > 0 ? 'stranded' : 'free';
        return (
          <a key={name} class={`tile is-${state}`} href={withFilters({ group: name })}>
            <b class="title">{name}</b>
            <Stack gauge={use} unit={gpus > 0 ? 'GPUs' : 'CPUs'} size="tall" />
            <small>{summary}</small>
            {troublesOf(group).map((text) => (
              <small key={text}>
                <b>{text}</b>
              </small>
            ))}
          </a>
        );
      })}
    </div>
  );
}

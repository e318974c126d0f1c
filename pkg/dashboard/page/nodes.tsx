import type { NodesView } from '../protocol.ts';
import { FREE, NodeMap } from './map.tsx';
import { Chip, count, Pages, plural, Search, Select, Swatch, type ViewProps } from './parts.tsx';

const MEANINGS = {
  free: 'GPUs that a pod could take',
  reserved: 'Nodes on which room is kept for a job that waits',
  stranded: 'Free GPUs that no kind of pod in this cluster could use, for lack of CPU, memory or more GPUs',
  offline: 'Nodes that are cordoned or not ready',
};

export function Nodes({ data, query }: ViewProps<NodesView>) {
  const { by, groupings, totals, groups } = data;
  const unit = totals.gpus > 0 ? 'GPU' : 'CPU';
  const states = {
    free: `${plural(totals.free, 'GPU')} free`,
    stranded: `${plural(totals.stranded, 'GPU')} stranded`,
    reserved: `${plural(totals.reserved, 'node')} reserved`,
    offline: `${plural(totals.offline, 'node')} offline`,
  };
  const shown = (Object.keys(states) as (keyof typeof states)[]).slice(totals.gpus > 0 ? 0 : 2);
  return (
    <>
      <div class="filters">
        <Search value={query.search} hint="Find a node" />
        <Select
          label="Group by"
          name="by"
          value={by}
          options={groupings.map(({ value, title }) => [value, title])}
          resets={{ group: undefined }}
        />
        {query.group && (
          <Chip on set={{ group: undefined }}>
            {query.group} ✕
          </Chip>
        )}
        <span class="quiet end">
          {plural(totals.nodes, 'node')} · {plural(totals.use.total, unit)}
          {totals.gpus > 0 && groups[0]?.tiles && ' · a square is a GPU, and the thin bar is CPU'}
        </span>
      </div>
      <div class="filters">
        {totals.use.holdings.map(({ queue, amount }) =>
          queue ? (
            <Chip
              key={queue}
              on={query.queue === queue}
              set={{ queue: query.queue === queue ? undefined : queue }}
            >
              <Swatch queue={queue} />
              {queue} <b>{count(amount)}</b>
            </Chip>
          ) : (
            <span key="" class="chip">
              <Swatch />
              no queue <b>{count(amount)}</b>
            </span>
          ),
        )}
        <span class="end" />
        {shown.map((state) => (
          <Chip
            key={state}
            on={query.state === state}
            set={{ state: query.state === state ? undefined : state }}
          >
            <span class={`cell ${state}`} aria-hidden="true">
              {FREE[state]}
            </span>
            <span title={MEANINGS[state]}>{states[state]}</span>
          </Chip>
        ))}
      </div>
      {groups.length > 0 ? <NodeMap groups={groups} /> : <p class="empty">No node matches.</p>}
      <Pages {...data} />
    </>
  );
}

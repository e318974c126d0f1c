import type { JobsView } from '../protocol.ts';
import {
  Chip,
  count,
  orAll,
  Pages,
  Phase,
  plural,
  QueueLink,
  QueueSelect,
  Search,
  Select,
  toggled,
  type ViewProps,
} from './parts.tsx';
import { jobHref, withFilters } from './route.ts';

const COLUMNS = {
  name: 'Job',
  namespace: 'Namespace',
  queue: 'Queue',
  phase: 'Phase',
  pods: 'Pods',
  gpus: 'GPUs',
  age: 'Age',
  place: 'Place',
  starts: 'Starts',
  reason: 'Why it waits',
};
const NUMBERS = ['pods', 'gpus', 'age'];

function Heading({ name, title, sort }: { name: string; title: string; sort?: string }) {
  const order = sort === name ? 'ascending' : sort === `-${name}` ? 'descending' : undefined;
  return (
    <th aria-sort={order} class={NUMBERS.includes(name) ? 'number' : undefined}>
      <a href={withFilters({ sort: order === 'ascending' ? `-${name}` : order ? undefined : name })}>
        {title}
        {order && <span aria-hidden="true">{order === 'ascending' ? ' ▲' : ' ▼'}</span>}
      </a>
    </th>
  );
}

export function Jobs({ data, query }: ViewProps<JobsView>) {
  const chosen = query.phase?.split(',') ?? [];
  const phases = new Map([
    ...data.phases,
    ...chosen
      .filter((name) => !data.phases.some(([each]) => each === name))
      .map((name) => [name, 0] as const),
  ]);
  return (
    <>
      <div class="filters">
        <Search value={query.search} hint="Find a job" />
        <QueueSelect value={query.queue} />
        <Select label="Namespace" name="namespace" value={query.namespace} options={orAll(data.namespaces)} />
        {[...phases].map(([name, jobs]) => (
          <Chip key={name} on={chosen.includes(name)} set={{ phase: toggled(chosen, name) }}>
            <Phase name={name} /> <b>{count(jobs)}</b>
          </Chip>
        ))}
        <span class="quiet end">{plural(data.total, 'job')}</span>
      </div>
      <div class="card scrolls">
        <table class="jobs">
          <thead>
            <tr>
              {Object.entries(COLUMNS).map(([name, title]) => (
                <Heading key={name} name={name} title={title} sort={query.sort} />
              ))}
            </tr>
          </thead>
          <tbody>
            {data.jobs.map((job) => (
              <tr key={`${job.namespace}/${job.group ?? job.name}`}>
                <th scope="row">
                  <a href={jobHref(job)}>{job.name}</a>
                  {job.setbacks > 0 && (
                    <span
                      class="tag waits"
                      title={`Preempted, reclaimed or requeued ${plural(job.setbacks, 'time')}`}
                    >
                      ↺ {job.setbacks}
                    </span>
                  )}
                </th>
                <td>{job.namespace}</td>
                <td>
                  <QueueLink queue={job.queue} />
                </td>
                <td>
                  <Phase name={job.phase} />
                </td>
                <td class="number">{job.pods}</td>
                <td class="number">{job.gpus || ''}</td>
                <td class="number">{job.age}</td>
                <td>{job.place}</td>
                <td class={job.starts === 'never' ? 'bad' : undefined}>{job.starts}</td>
                <td class="why" title={job.message}>
                  {job.reason} <span class="quiet">{job.message}</span>
                </td>
              </tr>
            ))}
          </tbody>
        </table>
        {data.total === 0 && <p class="empty">No job matches.</p>}
      </div>
      <Pages {...data} />
    </>
  );
}

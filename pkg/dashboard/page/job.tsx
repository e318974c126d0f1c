import type { JobView } from '../protocol.ts';
import { NodeMap } from './map.tsx';
import { count, Phase, QueueLink, type ViewProps } from './parts.tsx';
import { href } from './route.ts';

const MAIN = ['Why', 'To unblock'];

/** Lines without a label belong to the one above. The cause and its remedy come first. */
function entriesOf(lines: JobView['lines']): [label: string, texts: string[]][] {
  const entries: [string, string[]][] = [];
  for (const [label, text] of lines)
    if (label) entries.push([label.slice(0, -1), [text]]);
    else entries.at(-1)![1].push(text);
  return entries.sort(([a], [b]) => Number(MAIN.includes(b)) - Number(MAIN.includes(a)));
}

const timeOf = (at: string): string =>
  new Date(at).toLocaleString(undefined, {
    month: 'short',
    day: 'numeric',
    hour: '2-digit',
    minute: '2-digit',
    second: '2-digit',
  });

export function Job({ data }: ViewProps<JobView>) {
  const { job, phase, queue, title, lines, history, pods, podCount, map } = data;
  return (
    <>
      <div class="filters">
        <h1>
          <a href={href('jobs', { namespace: job.namespace })}>{job.namespace}</a> / {job.name}
        </h1>
        <Phase name={phase} />
        {queue && <QueueLink queue={queue} />}
      </div>
      <div class="columns">
        <section class="card padded" aria-label="Explanation">
          <h2>{title}</h2>
          <dl>
            {entriesOf(lines).map(([label, texts], index) => (
              <div key={index} class={MAIN.includes(label) ? 'main' : undefined}>
                <dt>{label}</dt>
                {texts.map((text) => (
                  <dd key={text}>{text}</dd>
                ))}
              </div>
            ))}
          </dl>
        </section>
        <section class="card padded" aria-label="History">
          <h2>History</h2>
          <ol class="history">
            {history.map(({ at, text }) => (
              <li key={at + text}>
                <time dateTime={at}>{timeOf(at)}</time>
                {text}
              </li>
            ))}
          </ol>
        </section>
      </div>
      {map && map.length > 0 && (
        <>
          <h2>On the map</h2>
          <NodeMap groups={map} focus={job} />
        </>
      )}
      <h2>
        Pods{' '}
        {podCount > pods.length && (
          <small>
            the first {pods.length} of {count(podCount)}
          </small>
        )}
      </h2>
      {podCount === 0 ? (
        <p class="quiet">It has no pods{phase === 'Pending' && ' until it is admitted'}.</p>
      ) : (
        <div class="card scrolls">
          <table>
            <thead>
              <tr>
                <th>Pod</th>
                <th>Phase</th>
                <th>Node</th>
                <th>Reason</th>
              </tr>
            </thead>
            <tbody>
              {pods.map(({ name, phase, node, reason }) => (
                <tr key={name}>
                  <td>{name}</td>
                  <td>
                    <Phase name={phase} />
                  </td>
                  <td>{node && map ? <a href={href('nodes', { search: node })}>{node}</a> : node}</td>
                  <td>{reason}</td>
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      )}
    </>
  );
}

import type { Loan, Meter, QueuesView } from '../protocol.ts';
import { Chip, count, percent, QueueLink, toggled, useKeys, type ViewProps } from './parts.tsx';
import { href } from './route.ts';

function Bar({ meter, whole, paint }: { meter: Meter; whole: number; paint: string }) {
  const { used, held, deserved, cap } = meter;
  // The bars of a column share one scale. Jobs can hold more than there is, and that is cut off.
  const scale = whole || used.value + held.value;
  const own = Math.min(used.value, deserved?.value ?? Infinity);
  const figures = [
    held.value > 0 && `${held.text} held`,
    deserved && `${deserved.text} deserved`,
    cap && `cap ${cap.text}`,
  ];
  return (
    <>
      <div class={`meter ${paint}`} aria-hidden="true">
        <i class="used" style={{ width: percent(own, scale) }} />
        <i class="borrowed" style={{ width: percent(used.value - own, scale) }} />
        <i
          class="held"
          style={{ width: percent(Math.min(held.value, Math.max(0, scale - used.value)), scale) }}
        />
        {cap && cap.value < scale && <i class="beyond" style={{ left: percent(cap.value, scale) }} />}
        {deserved && <i class="deserved" style={{ left: percent(deserved.value, scale) }} />}
      </div>
      <small>
        <b>{used.text} used</b>
        {figures.map((text) => text && ` · ${text}`)}
      </small>
    </>
  );
}

const LoanRow = ({ queue, resource, amount, lenders }: Loan) => (
  <tr>
    <td>
      <QueueLink queue={queue} />
    </td>
    <td>
      <b>{amount}</b> × {resource}
    </td>
    <td class="lenders">
      {lenders.map((lender) => (
        <span key={lender.queue}>
          <QueueLink queue={lender.queue} /> <small>{lender.idle} unused</small>
        </span>
      ))}
      {lenders.length === 0 && <span class="quiet">what no queue deserves</span>}
    </td>
  </tr>
);

export function Queues({ data: { resources, queues, loans } }: ViewProps<QueuesView>) {
  const keyOf = useKeys();
  const shown = resources.filter((each) => each.shown);
  const names = shown.map(({ name }) => name);
  return (
    <>
      <div class="filters">
        {resources.map(({ name, title, shown }) => (
          <Chip key={name} on={shown} set={{ resources: toggled(names, name) }}>
            {title}
          </Chip>
        ))}
        <ul class="legend total end" aria-label="Legend">
          {['used', 'borrowed', 'held', 'deserved', 'beyond'].map((part) => (
            <li key={part}>
              <span class="meter sample">
                <i class={part} />
              </span>
              {{ held: 'held by admitted jobs', beyond: 'cap' }[part] ?? part}
            </li>
          ))}
        </ul>
      </div>
      <div class="card scrolls">
        <table class="queues">
          <thead>
            <tr>
              <th>Queue</th>
              <th class="number">Running</th>
              <th class="number">Waiting</th>
              {shown.map(({ name, title, whole }) => (
                <th key={name} class="wide" style={{ width: percent(0.75, shown.length) }} title={name}>
                  {title} <small>of {whole.text}</small>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {queues.map(({ name, depth, state, isParent, isOwn, running, waiting, meters }) => (
              <tr key={name}>
                <th scope="row" style={{ paddingLeft: `${16 + 18 * Math.min(depth, 8)}px` }}>
                  {isParent ? name : <QueueLink queue={name} />}
                  {state !== 'Open' && <span class="tag bad">{state}</span>}
                  {isOwn && <span class="tag">yours</span>}
                </th>
                <td class="number">{count(running)}</td>
                <td class="number">
                  {waiting > 0 ? (
                    <a href={href('jobs', { queue: isParent ? undefined : name, phase: 'Pending,Inqueue' })}>
                      {count(waiting)}
                    </a>
                  ) : (
                    0
                  )}
                </td>
                {meters.map((meter, index) => (
                  <td key={names[index]}>
                    <Bar
                      meter={meter}
                      whole={shown[index]!.whole.value}
                      paint={isParent ? 'total' : keyOf(name).paint}
                    />
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <h2>Who borrows from whom</h2>
      {loans.length === 0 ? (
        <p class="quiet">No queue uses more than it deserves.</p>
      ) : (
        <div class="card scrolls">
          <table>
            <thead>
              <tr>
                <th>Queue</th>
                <th>Borrows</th>
                <th>From</th>
              </tr>
            </thead>
            <tbody>
              {loans.map((loan) => (
                <LoanRow key={`${loan.queue} ${loan.resource}`} {...loan} />
              ))}
            </tbody>
          </table>
        </div>
      )}
    </>
  );
}

/** The frame of the page: its tabs, the state of the connection, and the view that the URL names. */
import { type FunctionComponent, render } from 'preact';
import { useEffect, useMemo, useRef } from 'preact/hooks';
import type { Status } from '../protocol.ts';
import { Job } from './job.tsx';
import { Jobs } from './jobs.tsx';
import { Nodes } from './nodes.tsx';
import { keysOf, QueueKeys, type ViewProps } from './parts.tsx';
import { Queues } from './queues.tsx';
import { href, useRoute, useUpdates } from './route.ts';
import { Usage } from './usage.tsx';

const TABS = { queues: 'Queues', nodes: 'Nodes', jobs: 'Jobs', usage: 'Usage' };
const VIEWS = new Map<string, FunctionComponent<ViewProps<never>>>([
  ['queues', Queues],
  ['nodes', Nodes],
  ['jobs', Jobs],
  ['job', Job],
  ['usage', Usage],
]);

function troubleOf(connected: boolean, status: Status | undefined): string | undefined {
  if (!connected)
    return 'The connection to "rota dashboard" is lost, so this page is out of date. If you restart it, open its new URL.';
  return status?.lost && `The connection to the cluster is lost, so this page is out of date: ${status.lost}`;
}

function App() {
  const route = useRoute();
  const view = VIEWS.has(route.view) ? route.view : 'queues';
  const { connected, status, update } = useUpdates({ ...route, view });
  const keys = useMemo(() => keysOf(status?.queues ?? []), [status?.queues.join()]);
  const main = useRef<HTMLElement>(null);
  const tab = view === 'job' ? 'jobs' : (view as keyof typeof TABS);
  const title = view === 'job' ? route.query.name : TABS[tab];
  useEffect(() => {
    document.title = `${title} · Rota`;
    // The link that led here is gone, and the keyboard would start from the top.
    if (view === 'job') main.current!.focus();
  }, [title, view]);
  const View = VIEWS.get(view)!;
  const trouble = troubleOf(connected, status);
  return (
    <QueueKeys.Provider value={keys}>
      <header>
        <strong>Rota</strong>
        <nav aria-label="Views">
          {Object.entries(TABS).map(([name, text]) => (
            <a key={name} href={href(name)} aria-current={name === tab ? 'page' : undefined}>
              {text}
            </a>
          ))}
        </nav>
        <span class="server">{status?.server}</span>
        <span class={trouble ? 'bad' : 'good'}>{trouble ? '✕ Disconnected' : '● Live'}</span>
      </header>
      {trouble && (
        <p class="note alert" role="alert">
          {trouble}
        </p>
      )}
      <main ref={main} tabIndex={-1}>
        {view !== 'job' && <h1 class="unseen">{title}</h1>}
        {status?.namespace && (
          <p class="note">
            You see the jobs of the namespace <b>{status.namespace}</b>, and each queue's totals. Your rights
            do not reach nodes or other tenants' jobs.
          </p>
        )}
        {status?.notes.map((note) => (
          <p key={note} class="note">
            {note}
          </p>
        ))}
        {update?.data ? (
          <View data={update.data as never} query={route.query} />
        ) : (
          <p class="empty" role="status">
            {update?.problem ?? 'Reading the cluster…'}
          </p>
        )}
      </main>
    </QueueKeys.Provider>
  );
}

addEventListener('keydown', (event) => {
  const search = document.querySelector<HTMLInputElement>('input[type=search]');
  if (event.key !== '/' || !search || event.target === search) return;
  event.preventDefault();
  search.focus();
});
render(<App />, document.body.appendChild(document.createElement('div')));

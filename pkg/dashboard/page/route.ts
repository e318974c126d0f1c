/** The view and its filters live in the URL's fragment, and its data comes from a stream. */
import { useEffect, useState } from 'preact/hooks';
import type { JobRef, Query, Update } from '../protocol.ts';

export interface Route {
  view: string;
  query: Query;
}

const TOKEN = new URLSearchParams(location.search).get('token') ?? '';
const RETRY_AFTER = 1000;

const encode = (query: Query): string =>
  `${new URLSearchParams(Object.entries(query).filter((entry): entry is [string, string] => !!entry[1]))}`;

export const href = (view: string, query: Query = {}): string =>
  `#/${view}${encode(query) && '?'}${encode(query)}`;
export const jobHref = ({ namespace, name, group }: JobRef): string =>
  href('job', { namespace, name, group });

function current(): Route {
  const [view, search] = location.hash.replace(/^#\/?/, '').split(/\?(.*)/s);
  return { view: view || 'queues', query: Object.fromEntries(new URLSearchParams(search)) };
}

/** The present view with these filters changed. Any but the page itself starts on the first page again. */
export function withFilters(changes: Query): string {
  const { view, query } = current();
  return href(view, { ...query, page: undefined, ...changes });
}

export function useRoute(): Route {
  const [route, setRoute] = useState(current);
  useEffect(() => {
    const follow = () => setRoute(current());
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  return route;
}

/** A browser has only six connections to a host, so a hidden tab gives its own up. */
function useVisible(): boolean {
  const [visible, setVisible] = useState(!document.hidden);
  useEffect(() => {
    const follow = () => setVisible(!document.hidden);
    document.addEventListener('visibilitychange', follow);
    return () => document.removeEventListener('visibilitychange', follow);
  }, []);
  return visible;
}

/** The last update stays until the next comes, so that a change of filters does not blank the page. */
export function useUpdates({ view, query }: Route) {
  const [last, setLast] = useState<Update<unknown> & { subject: string }>();
  const [connected, setConnected] = useState(true);
  const [attempt, setAttempt] = useState(0);
  const isWanted = useVisible() || !last;
  const url = `api/${view}?${encode({ ...query, token: TOKEN })}`;
  const subject = view === 'job' ? url : view;
  useEffect(() => {
    if (!isWanted) return undefined;
    const events = new EventSource(url);
    let retry: number | undefined;
    events.onmessage = ({ data }) => {
      setLast({ ...JSON.parse(data), subject });
      setConnected(true);
    };
    events.onerror = () => {
      events.close();
      setConnected(false);
      retry = setTimeout(() => setAttempt(attempt + 1), RETRY_AFTER);
    };
    return () => {
      events.close();
      clearTimeout(retry);
    };
  }, [url, isWanted, attempt]);
  return { connected, status: last?.status, update: last?.subject === subject ? last : undefined };
}

/** Small pieces that several views are made of. */
import { type ComponentChildren, createContext } from 'preact';
import { useContext, useEffect, useRef } from 'preact/hooks';
import type { Paging, Query } from '../protocol.ts';
import { href, withFilters } from './route.ts';

export interface ViewProps<Data> {
  data: Data;
  query: Query;
}

export const COLOURS = 8;

/** Colours repeat, and not everyone can tell them apart, so each queue has letters of its own too. */
export function keysOf(queues: readonly string[]): Map<string, { colour: number; letters: string }> {
  const taken = new Set<string>();
  const inOrder = queues.toSorted((a, b) => Number(a === 'default') - Number(b === 'default'));
  return new Map(
    inOrder.map((name, index) => {
      const [first = '', ...rest] = name.replace(/[^a-z0-9]/gi, '');
      const initial = first.toUpperCase();
      const options = [initial, ...[rest.at(-1) ?? '', ...rest].map((each) => initial + each)];
      const letters = options.find((each) => !taken.has(each)) ?? `${index}`;
      taken.add(letters);
      return [name, { colour: index % COLOURS, letters }];
    }),
  );
}

export const QueueKeys = createContext(keysOf([]));

/** Returns a function that gives a queue's class and letters. Pods of other schedulers have no queue. */
export function useKeys(): (queue: string | undefined) => { paint: string; letters: string } {
  const keys = useContext(QueueKeys);
  return (queue) => {
    const key = keys.get(queue ?? '');
    return key ? { paint: `c${key.colour}`, letters: key.letters } : { paint: 'other', letters: '·' };
  };
}

export function Swatch({ queue }: { queue?: string }) {
  const { paint, letters } = useKeys()(queue);
  return (
    <span class={`cell ${paint}`} aria-hidden="true">
      {letters}
    </span>
  );
}

export const QueueLink = ({ queue }: { queue: string }) => (
  <a class="queue" href={href('jobs', { queue })}>
    <Swatch queue={queue} />
    {queue}
  </a>
);

const SIGNS: Record<string, [sign: string, tone: string]> = {
  Pending: ['○', 'waits'],
  Inqueue: ['◐', 'waits'],
  Starting: ['◐', 'waits'],
  Running: ['●', 'good'],
  Completed: ['✓', 'quiet'],
  Succeeded: ['✓', 'quiet'],
  Failed: ['✕', 'bad'],
  Unknown: ['!', 'bad'],
};

export function Phase({ name }: { name: string }) {
  const [sign, tone] = (Object.hasOwn(SIGNS, name) && SIGNS[name]) || ['–', 'quiet'];
  return (
    <span class="phase">
      <span class={tone} aria-hidden="true">
        {sign}
      </span>
      {name}
    </span>
  );
}

export const count = (value: number): string => value.toLocaleString('en', { maximumFractionDigits: 1 });
export const plural = (value: number, word: string): string =>
  `${count(value)} ${word}${value === 1 ? '' : 's'}`;
export const percent = (part: number, whole: number): string =>
  `${whole > 0 ? Math.min(100, (100 * part) / whole) : 0}%`;

/** A filter that is on or off. It is a link, so it has a URL. */
export const Chip = (props: { on: boolean; set: Query; children: ComponentChildren }) => (
  <a class="chip" href={withFilters(props.set)} aria-current={props.on || undefined}>
    {props.children}
  </a>
);

/** Adds the word to a list with commas, or takes it out. */
export const toggled = (words: readonly string[], word: string): string =>
  (words.includes(word) ? words.filter((each) => each !== word) : [...words, word]).join();

interface SelectProps {
  label: string;
  name: string;
  value: string | undefined;
  options: [value: string, title: string][];
  /** Filters that lose their meaning when this one changes. */
  resets?: Query;
}

export function Select({ label, name, value = '', options, resets }: SelectProps) {
  const all = options.some(([each]) => each === value) ? options : [...options, [value, value]];
  return (
    <label>
      {label}
      <select
        value={value}
        onChange={({ currentTarget }) =>
          location.assign(withFilters({ ...resets, [name]: currentTarget.value }))
        }
      >
        {all.map(([each, title]) => (
          <option key={each} value={each}>
            {title}
          </option>
        ))}
      </select>
    </label>
  );
}

export const orAll = (names: Iterable<string>): [string, string][] => [
  ['', 'All'],
  ...[...names].map((name): [string, string] => [name, name]),
];

export const QueueSelect = ({ value }: { value?: string }) => (
  <Select label="Queue" name="queue" value={value} options={orAll(useContext(QueueKeys).keys())} />
);

/** Typing replaces the URL instead of adding to the history. The URL catches up later, so it must not undo a key. */
export function Search({ value = '', hint }: { value?: string; hint: string }) {
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const wanted = new URLSearchParams(location.hash.split('?')[1]).get('search') ?? '';
    if (input.current!.value !== wanted) input.current!.value = wanted;
  }, [value]);
  return (
    <input
      ref={input}
      type="search"
      aria-label={hint}
      placeholder={`${hint}  ( / )`}
      onInput={({ currentTarget }) => location.replace(withFilters({ search: currentTarget.value }))}
    />
  );
}

export function Pages({ page, pages }: Paging) {
  if (pages === 1) return null;
  const link = (to: number, text: string) => (
    <a
      class="chip"
      href={withFilters({ page: `${Math.min(pages, Math.max(1, to))}` })}
      aria-disabled={to < 1 || to > pages}
    >
      {text}
    </a>
  );
  return (
    <nav class="pages" aria-label="Pages">
      {link(page - 1, '← Previous')}
      Page {page} of {pages}
      {link(page + 1, 'Next →')}
    </nav>
  );
}

import { BarController, BarElement, CategoryScale, Chart, LinearScale, Tooltip } from 'chart.js';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { UsageView } from '../protocol.ts';
import { Chip, count, QueueSelect, Select, Swatch, useKeys, type ViewProps } from './parts.tsx';

Chart.register(BarController, BarElement, CategoryScale, LinearScale, Tooltip);

const DAY = 86_400_000;
const DARK = matchMedia('(prefers-color-scheme: dark)');

type Series = UsageView['charts'][number]['series'][number] & { paint: string };

function useDark(): boolean {
  const [dark, setDark] = useState(DARK.matches);
  useEffect(() => {
    const follow = () => setDark(DARK.matches);
    DARK.addEventListener('change', follow);
    return () => DARK.removeEventListener('change', follow);
  }, []);
  return dark;
}

function Bars({ series, labels, title }: { series: Series[]; labels: string[]; title: string }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const chart = useRef<Chart<'bar'> | undefined>(undefined);
  const dark = useDark();
  useEffect(() => () => chart.current?.destroy(), []);
  useEffect(() => {
    const colourOf = (name: string): string =>
      getComputedStyle(canvas.current!).getPropertyValue(`--${name}`);
    const [color, line] = [colourOf('quiet'), colourOf('line')];
    const drawn = chart.current ?? new Chart<'bar'>(canvas.current!, { type: 'bar', data: { datasets: [] } });
    chart.current = drawn;
    drawn.options = {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: 'index', intersect: false },
      scales: {
        x: { stacked: true, grid: { display: false }, ticks: { color, maxRotation: 0, maxTicksLimit: 7 } },
        y: { stacked: true, grid: { color: line }, border: { display: false }, ticks: { color } },
      },
    };
    const look = {
      borderColor: colourOf('card'),
      borderWidth: { top: 1 },
      barPercentage: 1,
      categoryPercentage: 0.85,
    };
    const datasets = series.map(({ name, hours, paint }) => ({
      label: name,
      data: hours,
      backgroundColor: colourOf(paint),
      ...look,
    }));
    drawn.data = { labels, datasets };
    drawn.update();
  }, [series, labels, dark]);
  return (
    <div class="chart">
      <canvas ref={canvas} role="img" aria-label={title} />
    </div>
  );
}

export function Usage({ data, query }: ViewProps<UsageView>) {
  const { resource, resources, unit, periods, step, charts } = data;
  const keyOf = useKeys();
  const time = step < DAY ? ({ hour: '2-digit', minute: '2-digit', hourCycle: 'h23' } as const) : {};
  const labels = periods.map((at) =>
    new Date(at).toLocaleString(undefined, { month: 'short', day: 'numeric', ...time }),
  );
  return (
    <>
      <div class="filters">
        {['24h', '7d', '30d', '90d'].map((range) => (
          <Chip key={range} on={range === (query.range ?? '7d')} set={{ range }}>
            {range}
          </Chip>
        ))}
        {resources.length > 0 && (
          <Select
            label="Resource"
            name="resource"
            value={resource}
            options={resources.map(({ name, title }) => [name, title])}
          />
        )}
        <QueueSelect value={query.queue} />
      </div>
      {resources.length === 0 && <p class="empty">No use is recorded for this time.</p>}
      {(resources.length > 0 ? charts : []).map(({ by, series: plain }) => {
        const series = plain.map((each, index) => ({
          ...each,
          paint: by === 'queue' ? keyOf(each.name).paint : `u${index}`,
        }));
        const sum = series.reduce((all, { total }) => all + total, 0);
        const title = `${unit} by ${by}`;
        return (
          <section key={by} class="card padded usage" aria-label={title}>
            <div>
              <h2>
                {title} <small>in each {step < DAY ? `${step / 3_600_000} h` : 'day'}</small>
              </h2>
              <Bars series={series} labels={labels} title={title} />
            </div>
            <table>
              <thead>
                <tr>
                  <th>
                    {by === 'queue' ? 'Queue' : 'User'} <small>as stacked</small>
                  </th>
                  <th class="number">{unit}</th>
                  <th class="number">Share</th>
                </tr>
              </thead>
              <tbody>
                {series.toReversed().map(({ name, total, paint }) => (
                  <tr key={name}>
                    <th scope="row">
                      <span class="queue">
                        {by === 'queue' ? (
                          <Swatch queue={name} />
                        ) : (
                          <span class="cell" style={{ background: `var(--${paint})` }} />
                        )}
                        {name}
                      </span>
                    </th>
                    <td class="number">
                      {total < 1 ? total : count(total < 100 ? total : Math.round(total))}
                    </td>
                    <td class="number">{Math.round((100 * total) / sum)}%</td>
                  </tr>
                ))}
              </tbody>
            </table>
          </section>
        );
      })}
    </>
  );
}

/** One HTML page that needs no other file and no network. */
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { sectionsOf } from './charts.ts';
import { compare } from './comparison.ts';
import type { Run } from './results.ts';

const STYLE = `
body { font: 15px/1.4 system-ui, sans-serif; color: #1c2328; background: #fff; max-width: 1500px; margin: auto; padding: 8px 24px 48px }
h2 { margin: 36px 0 0 } p { margin: 4px 0 12px; color: #55606a }
.warning { color: inherit; background: #fff4dc; border-left: 4px solid #e69f00; padding: 4px 10px }
.wide { overflow-x: auto } table { border-collapse: collapse; margin: 16px 0; font-variant-numeric: tabular-nums }
th, td { padding: 3px 28px 3px 0; text-align: left; white-space: nowrap; border-bottom: 1px solid #e2e6ea }
th[scope=row] { font-weight: normal; min-width: 260px }
.charts { display: grid; gap: 20px; grid-template-columns: repeat(auto-fit, minmax(min(400px, 100%), 1fr)) }
figure { margin: 0; min-width: 0 } figcaption { font-weight: 600; overflow-wrap: anywhere } figure div { position: relative }`;

const DRAW = `
Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false });
Chart.defaults.plugins.legend.labels.boxWidth = 12;
const configs = JSON.parse(document.getElementById('charts').textContent);
document.querySelectorAll('canvas').forEach((canvas, index) => new Chart(canvas, configs[index]));`;

const html = (text: string): string => text.replace(/[&<>"]/g, (sign) => `&#${sign.charCodeAt(0)};`);

function table([header = [], ...rows]: string[][]): string {
  const head = header.map((cell) => `<th>${html(cell)}</th>`).join('');
  const body = rows.map(
    ([label = '', ...cells]) =>
      `<tr><th scope="row">${html(label)}</th>${cells.map((cell) => `<td>${html(cell)}</td>`).join('')}</tr>`,
  );
  return `<div class="wide"><table><tr>${head}</tr>\n${body.join('\n')}</table></div>`;
}

export function renderReport(runs: Run[], warnings: string[]): string {
  const bundle = join(dirname(createRequire(import.meta.url).resolve('chart.js')), 'chart.umd.min.js');
  const sections = sectionsOf(runs);
  const figures = sections.map(({ title, note, charts }) => {
    const each = charts.map(
      (chart) =>
        `<figure><figcaption>${html(chart.title)}</figcaption><div style="height: ${chart.height}px">` +
        `<canvas role="img" aria-label="${html(`${title}: ${chart.title}`)}"></canvas></div></figure>`,
    );
    return `<h2>${title}</h2><p>${note}</p>\n<div class="charts">${each.join('\n')}</div>`;
  });
  const configs = sections.flatMap(({ charts }) => charts.map(({ config }) => config));
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<title>Rota simulation</title>
<style>${STYLE}</style>
<h1>Rota simulation</h1>
${warnings.map((warning) => `<p class="warning">Warning: ${html(warning)}</p>`).join('\n')}
${compare(runs).map(table).join('\n')}
${figures.join('\n')}
<script type="application/json" id="charts">${JSON.stringify(configs).replaceAll('<', '\\u003c')}</script>
<script>${readFileSync(bundle, 'utf8').replace(/^\/\/# sourceMappingURL=.*/m, '')}</script>
<script>${DRAW}</script>
</html>
`;
}

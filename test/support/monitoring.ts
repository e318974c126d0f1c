/** The queries of the shipped alerts and dashboard. */
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';

const read = (name) => parse(readFileSync(`deploy/chart/${name}`, 'utf8'));

export const alerts = read('alerts.yaml').groups.flatMap((group) => group.rules);
export const panelQueries = read('dashboard.json').panels.flatMap((panel) => panel.targets ?? []);

/** Each metric that they name, with the labels that they select or group it by, but for Prometheus' own. */
export function metricsNamed() {
  return [...alerts, ...panelQueries].flatMap(({ expr }) => {
    const grouping = [...expr.matchAll(/\bby \((.*?)\)/g)].flatMap(([, labels]) => labels.split(', '));
    const bare = expr.replace(/"[^"]*"|\bby \(.*?\)|\$\w+/g, '');
    return [...bare.matchAll(/\b([a-z]+_\w+)\b(?!\()(\{.*?\})?/g)].map(([, name, matchers = '']) => ({
      name,
      labels: [...grouping, ...(matchers.match(/\w+/g) ?? [])].filter((label) => label !== 'job'),
    }));
  });
}

/** A handle on a running `rota scheduler` or `rota controller`. */
import { spawnSync } from 'node:child_process';
import { renameSync, writeFileSync } from 'node:fs';
import { stringify } from 'yaml';
import { rotaUrl, untilReady } from '../../pkg/sandbox/rota.ts';

/** Prometheus' text format as `{ name, labels, value }` samples. */
export function parseMetrics(text) {
  return [...text.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)].map(([, name, labels = '', value]) => {
    const pairs = [...labels.matchAll(/(\w+)=("(?:[^"\\]|\\.)*")/g)];
    return {
      name,
      labels: Object.fromEntries(pairs.map(([, key, quoted]) => [key, JSON.parse(quoted)])),
      value: Number(value),
    };
  });
}

/** Replaces the file in one step. `content` is text, or an object to write as YAML. */
export function writeYaml(path, content) {
  writeFileSync(`${path}.new`, typeof content === 'string' ? content : stringify(content));
  renameSync(`${path}.new`, path);
}

export function rotaProcess(child, configPath) {
  const handle = {
    pid: child.pid,
    configPath,
    /** Resolves to the exit status or the signal. */
    exited: child.exited,
    kill: (signal = 'SIGKILL') => child.kill(signal),
    /** SIGTERM. Resolves like `exited`. */
    stop: () => child.stop(),
    logs: () => child.logs(),
    ready: () => untilReady(child),
    setConfig: (config) => writeYaml(configPath, config),
    fetch: async (path) => fetch(`${await rotaUrl(child)}${path}`),
    metrics: async () => parseMetrics(await (await handle.fetch('/metrics')).text()),
    /** The sum of the samples that have this name and these labels. Undefined if there are none. */
    async metric(name, labels = {}) {
      const wanted = Object.entries(labels);
      const samples = (await handle.metrics()).filter(
        (sample) => sample.name === name && wanted.every(([key, value]) => sample.labels[key] === value),
      );
      return samples.length > 0 ? samples.reduce((sum, { value }) => sum + value, 0) : undefined;
    },
  };
  return handle;
}

/** A killed process that nobody has reaped yet does not count. */
export function isRunning(pid) {
  return /^\s*[^Z\s]/.test(spawnSync('ps', ['-o', 'stat=', '-p', String(pid)], { encoding: 'utf8' }).stdout);
}

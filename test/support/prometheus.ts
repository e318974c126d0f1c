/** A real Prometheus on loopback, with a quarter of an hour of node_exporter's series behind it. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { findTool, runTool } from '../../hack/tools.ts';
import { Supervisor } from '../../pkg/sandbox/supervisor.ts';

/** `nodes` maps each `instance` to `{ cpu, memory }`, from 0 to 1, and to the minutes since its exporter stopped. */
function history(nodes) {
  const now = Math.floor(Date.now() / 1000);
  const series = (name, labels, valueAt) =>
    Object.entries(nodes).flatMap(([instance, node]) =>
      Array.from({ length: 61 }, (_, step) => 15 * step).map(
        (second) =>
          `${name}{instance="${instance}"${labels}} ${valueAt(node, second)} ${now - 900 + second - 60 * (node.silentFor ?? 0)}`,
      ),
    );
  return [
    ...[0, 1].flatMap((core) =>
      series('node_cpu_seconds_total', `,cpu="${core}",mode="idle"`, ({ cpu }, second) => (1 - cpu) * second),
    ),
    ...series('node_cpu_seconds_total', ',cpu="0",mode="user"', ({ cpu }, second) => cpu * second),
    ...series('node_memory_MemAvailable_bytes', '', ({ memory }) => (1 - memory) * 1e9),
    ...series('node_memory_MemTotal_bytes', '', () => 1e9),
    '# EOF\n',
  ].join('\n');
}

export async function startPrometheus(nodes) {
  const supervisor = new Supervisor();
  const [input, data, config] = ['history.txt', 'data', 'config.yaml'].map((name) =>
    join(supervisor.dir, name),
  );
  writeFileSync(input, history(nodes));
  writeFileSync(config, '{}');
  await runTool('promtool', 'tsdb', 'create-blocks-from', 'openmetrics', input, data);
  const flags = [
    `--config.file=${config}`,
    `--storage.tsdb.path=${data}`,
    '--web.listen-address=127.0.0.1:0',
  ];
  const server = await supervisor.spawn('prometheus', await findTool('prometheus'), flags);
  const [, host] = await server.until(() => {
    const log = server.logs();
    return log.includes('ready to receive') && /Listening on" .*address=(127[\d.]+:[1-9]\d*)/.exec(log);
  });
  return { address: `http://${host}`, server, stop: () => supervisor.close() };
}

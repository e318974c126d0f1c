/** The config's `metrics`: where the measured load of nodes comes from. */
import { z } from 'zod';
import type { LoadSource } from '../api/load.ts';
import { type ConfigReader, canonical } from './config-reader.ts';
import { boolean, duration } from './plugin.ts';
import { unknownWord } from './suggest.ts';

const PATH = ['metrics'];
const TYPES = ['prometheus', 'prometheus_adaptor'];
const INSECURE = 'tls.insecureSkipVerify';

const interval = duration
  .pipe(z.number().min(1000, 'must be at least 1s').max(3_600_000, 'must be at most 1h'))
  .prefault('30s');
const address = z.url({
  protocol: /^https?$/,
  error: 'expected a URL such as http://prometheus.monitoring:9090',
});

export function readLoadSource(reader: ConfigReader, value: unknown): LoadSource | undefined {
  const typed = Object.entries(reader.map(value, PATH, 'key')).find(([key]) => canonical(key, ['type']));
  const word = String(typed?.[1] ?? '');
  const type = canonical(word, TYPES);
  if (!word) reader.warn(PATH, 'the plugin usage has no effect without metrics.type');
  else if (canonical(word, ['elasticsearch']))
    reader.error([...PATH, 'type'], `Rota lacks Volcano's source "elasticsearch"; use ${TYPES.join(' or ')}`);
  else if (!type) reader.error([...PATH, 'type'], unknownWord('type', word, TYPES));
  if (!type) return undefined;

  const given = reader.map(value, PATH, 'key', ['type', 'address', 'interval', 'tls', INSECURE]);
  const tls = reader.map(given.tls, [...PATH, 'tls'], 'key', ['insecureSkipVerify']);
  const every = reader.parse(interval, given.interval, [...PATH, 'interval']) ?? 0;
  if (type === 'prometheus_adaptor') {
    if (given.address)
      reader.warn([...PATH, 'address'], 'has no effect: the API server serves custom metrics');
    return { type, interval: every };
  }
  return {
    type: 'prometheus',
    interval: every,
    address: reader.parse(address, given.address, [...PATH, 'address']) ?? '',
    insecureSkipVerify: !!reader.parse(boolean, given[INSECURE] ?? tls.insecureSkipVerify ?? false, [
      ...PATH,
      INSECURE,
    ]),
  };
}

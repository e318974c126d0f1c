/**
 * Every change that the API server has stored, in order, read from its etcd. Unlike a watch on the API
 * server, this has no gap across a restart. The API server must store JSON.
 */
import { once } from 'node:events';
import { request } from 'node:http';
import { createInterface } from 'node:readline';

const KINDS = {
  'pods/': 'Pod',
  'minions/': 'Node',
  'scheduling.volcano.sh/podgroups/': 'PodGroup',
  'scheduling.volcano.sh/queues/': 'Queue',
  'batch.volcano.sh/jobs/': 'Job',
  'resourceclaims/': 'ResourceClaim',
};
const encode = (text) => Buffer.from(text).toString('base64');
const decode = (base64) => Buffer.from(base64, 'base64').toString();

/** Calls `onChange(kind, name, object)`, with no object for a deletion. Resolves to a function that stops it. */
export async function followHistory(etcdUrl, onChange) {
  const create_request = { key: encode('/registry/'), range_end: encode('/registry0'), start_revision: 1 };
  const call = request(`${etcdUrl}/v3/watch`, { method: 'POST' }).end(JSON.stringify({ create_request }));
  const [response] = await once(call, 'response');
  const lines = createInterface(response).on('line', (line) => {
    const { result } = JSON.parse(line);
    if (!result || result.canceled) throw new Error(`etcd ended the history: ${line}`);
    for (const { type, kv } of result.events ?? []) {
      const key = decode(kv.key);
      const [, kind] = Object.entries(KINDS).find(([prefix]) => key.startsWith(`/registry/${prefix}`)) ?? [];
      if (!kind) continue;
      onChange(kind, key.split('/').at(-1), type === 'DELETE' ? undefined : JSON.parse(decode(kv.value)));
    }
  });
  return () => {
    lines.close();
    call.destroy();
  };
}

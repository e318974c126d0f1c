/** Puts a sandbox back as it was, in etcd itself: no kind is missed, and no finalizer or grace period holds. */
const base64 = (text) => Buffer.from(text).toString('base64');
const textOf = (key) => Buffer.from(key, 'base64').toString();
const EVERYTHING = { key: base64('/registry/'), range_end: base64('/registry0') };

/** Resolves to a function that undoes every later change. */
export async function checkpoint(etcdUrl) {
  async function call(method, body) {
    const response = await fetch(`${etcdUrl}/v3/kv/${method}`, {
      method: 'POST',
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`etcd ${method}: ${await response.text()}`);
    return response.json();
  }

  async function read(options) {
    const { kvs } = await call('range', { ...EVERYTHING, ...options });
    const stored = kvs.filter(
      ({ key }) => !textOf(key).startsWith('/registry/leases/kube-system/apiserver-'),
    );
    return new Map(stored.map((entry) => [entry.key, entry]));
  }

  const before = await read();
  return async () => {
    // Namespaces go first, so that a controller that is still running can create nothing more in them.
    let now;
    for (const prefix of ['/registry/namespaces/', '/registry/']) {
      now = await read({ keys_only: true });
      for (const key of now.keys()) {
        if (!before.has(key) && textOf(key).startsWith(prefix)) await call('deleterange', { key });
      }
    }
    for (const [key, entry] of before) {
      if (now.get(key)?.mod_revision === entry.mod_revision) continue;
      entry.mod_revision = (await call('put', { key, value: entry.value })).header.revision;
    }
  };
}

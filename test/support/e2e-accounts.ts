/** The ServiceAccounts, roles and FlowSchema that Rota ships, so that every end-to-end test proves them. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../../pkg/sandbox/paths.ts';

export function installAccounts(sandbox) {
  const documents = readFileSync(join(ROOT, 'deploy/rota.yaml'), 'utf8').split('\n---\n');
  const accounts = documents.filter((text) =>
    /^kind: (ServiceAccount|FlowSchema|((Cluster)?Role|ValidatingAdmissionPolicy)(Binding)?)$|^ {2}name: rota-overview$/m.test(
      text,
    ),
  );
  return sandbox.kubectl(['create', '--validate=false', '--filename=-'], accounts.join('\n---\n'));
}

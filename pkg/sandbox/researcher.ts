/** A user with no more than the role `edit` in one namespace, to see Rota as a tenant does. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { ROOT } from './paths.ts';
import type { Sandbox } from './sandbox.ts';

export const RESEARCHER = { name: 'researcher', namespace: 'research' };

/** What the chart gives to users, as JSON documents. */
function userRoles(): string[] {
  return parseAllDocuments(readFileSync(join(ROOT, 'deploy/rota.yaml'), 'utf8'))
    .filter((each) => each.getIn(['metadata', 'labels', 'app.kubernetes.io/component']) === 'user-roles')
    .map((each) => JSON.stringify(each));
}

/** Resolves to the path of the user's kubeconfig. `edit` has rules only once kube-controller-manager has run. */
export async function addResearcher(sandbox: Sandbox): Promise<string> {
  const { name, namespace } = RESEARCHER;
  const objects = [
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } },
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name, namespace } },
    {
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'RoleBinding',
      metadata: { name, namespace },
      roleRef: { kind: 'ClusterRole', name: 'edit' },
      subjects: [{ kind: 'ServiceAccount', name, namespace }],
    },
  ];
  const documents = [...userRoles(), ...objects.map((each) => JSON.stringify(each))];
  await sandbox.kubectl(
    ['apply', '--server-side', '--force-conflicts', '--validate=false', '--filename=-'],
    documents.join('\n'),
  );
  const token = await sandbox.kubectl([
    'create',
    'token',
    name,
    `--namespace=${namespace}`,
    '--duration=8760h',
  ]);
  const admin = parse(readFileSync(sandbox.kubeconfig, 'utf8'));
  const [{ name: context, context: settings }] = admin.contexts;
  const kubeconfig = {
    ...admin,
    contexts: [{ name: context, context: { ...settings, user: name, namespace } }],
    users: [{ name, user: { token: token.trim() } }],
  };
  const path = join(sandbox.supervisor.dir, `kubeconfig-${name}`);
  writeFileSync(path, stringify(kubeconfig, { lineWidth: 0 }), { mode: 0o600 });
  return path;
}

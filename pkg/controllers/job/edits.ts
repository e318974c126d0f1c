/**
 * Tells a real edit of a Job's templates and claims from a rewrite that means the same. The CRD must accept
 * both, since a Go client that only adds a label also drops zeros, adds empty objects and respells quantities.
 */
import { createHash } from 'node:crypto';
import type { JobSpec } from '../../api/batch.ts';
import { parseQuantity } from '../../api/quantity.ts';
import type { Run } from './run.ts';

/** Annotation on the PodGroup: the fingerprint when this attempt at the Job began. */
export const FINGERPRINT = 'rota.sh/template-hash';

const QUANTITIES = /^(sizeLimit|divisor)$/;
const RESOURCE_LISTS = /^(requests|limits|overhead)$/;
const STRING_MAPS = /^(labels|annotations|nodeSelector|matchLabels|volumeAttributes|options)$/;
/** For these, zero or false does not mean the same as leaving the field out. */
const ZERO_COUNTS =
  /^(runAs\w+|fsGroup|allowPrivilegeEscalation|automountServiceAccountToken|enableServiceLinks|hostUsers|terminationGracePeriodSeconds|tolerationSeconds|defaultMode|mode|storageClassName)$/;

/** In thousandths, as for CPU. What is no quantity stays as it is, for the API server to refuse. */
function amount(quantity: unknown): unknown {
  try {
    return parseQuantity('cpu', `${quantity}`);
  } catch {
    return quantity;
  }
}

/** Undefined for what says nothing. */
function canonical(value: unknown, key = ''): unknown {
  if (QUANTITIES.test(key)) return amount(value ?? 0) || undefined;
  if (typeof value !== 'object') return value || ZERO_COUNTS.test(key) ? value : undefined;
  if (value === null) return undefined;
  const entries = Object.entries(value)
    .map(([name, item]) => {
      if (RESOURCE_LISTS.test(key)) return [name, amount(item)];
      if (STRING_MAPS.test(key)) return [name, item ?? ''];
      return [name, Array.isArray(value) ? (canonical(item) ?? null) : canonical(item, name)];
    })
    .filter(([, item]) => item !== undefined)
    .sort(([a], [b]) => (a < b ? -1 : 1));
  return entries.length > 0 ? entries : undefined;
}

export function fingerprintOf({ tasks, volumes = [] }: JobSpec): string {
  const parts = [tasks.map((task) => task.template), volumes];
  return createHash('sha256')
    .update(JSON.stringify(canonical(parts)))
    .digest('hex')
    .slice(0, 16);
}

export const firstFingerprint = ({ group, blueprint }: Run): string =>
  group?.metadata.annotations?.[FINGERPRINT] ?? blueprint.fingerprint;

export const editNotices = (run: Run): string[] =>
  firstFingerprint(run) === run.blueprint.fingerprint
    ? []
    : ['a template or a volume was edited: pods and claims that exist do not follow, but new ones do'];

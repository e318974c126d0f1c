/** Volumes and containers that plugins add to a pod, fitted around whatever its template already has. */
import { posix } from 'node:path';
import type { Container, PodSpec } from '../../../api/core.ts';
import { allContainers, type PodDraft } from './plugin.ts';

type Volume = NonNullable<PodSpec['volumes']>[number];
type Mount = NonNullable<Container['volumeMounts']>[number];

const NOBODY = 65534;

/** A DNS label like `wanted`, which none of the others has as its name. */
function freeName(wanted: string, others: { name: string }[]): string {
  for (let count = 1; ; count++) {
    const suffix = count === 1 ? '' : `-${count}`;
    const stem = wanted.replaceAll('.', '-').slice(0, 63 - suffix.length);
    const name = stem.replace(/-+$/, '') + suffix;
    if (!others.some((other) => other.name === name)) return name;
  }
}

/** Returns the name that the volume got. */
export function addVolume({ spec }: PodDraft, wanted: string, source: Omit<Volume, 'name'>): string {
  const name = freeName(wanted, spec.volumes ?? []);
  spec.volumes = [...(spec.volumes ?? []), { name, ...source }];
  return name;
}

/**
 * Mounts a directory of files, but leaves a path that the template mounts alone. Nothing can be mounted inside
 * a read-only directory, so where the template does that, the files are mounted one by one.
 */
export function showFiles(container: Container, directory: Mount, files: string[]): void {
  const clean = (path: string) => posix.resolve('/', path);
  const taken = [
    ...(container.volumeMounts ?? []).map(({ mountPath }) => clean(mountPath)),
    ...(container.volumeDevices ?? []).map(({ devicePath }) => clean(devicePath)),
  ];
  const top = clean(directory.mountPath);
  if (taken.includes(top)) return;
  const { name, subPath = '' } = directory;
  const mounts = taken.some((path) => path.startsWith(`${top}/`))
    ? files.map((file) => ({ name, mountPath: `${top}/${file}`, subPath: posix.join(subPath, file) }))
    : [directory];
  const added = mounts.filter(({ mountPath }) => !taken.includes(mountPath));
  container.volumeMounts = [...(container.volumeMounts ?? []), ...added];
}

function identityOf({ securityContext: shared }: PodSpec, { securityContext: own }: Container) {
  return {
    uid: own?.runAsUser ?? shared?.runAsUser ?? undefined,
    nonRoot: own?.runAsNonRoot ?? shared?.runAsNonRoot,
  };
}

/** Undefined if only the image says. */
export function userOf(spec: PodSpec, container: Container): 'root' | 'other' | undefined {
  const { uid, nonRoot } = identityOf(spec, container);
  return uid === 0 ? 'root' : uid || nonRoot ? 'other' : undefined;
}

/**
 * A container that runs a shell script. It has the CPU, memory and restrictions of `model`, so it passes the same
 * quotas and policies, and adds nothing to what the pod needs. Without an image of its own it has that one's too.
 */
export function initContainer(
  pod: PodDraft,
  name: string,
  model: Container,
  script: string,
  image?: string,
): Container {
  const { privileged: _, capabilities, ...restrictions } = model.securityContext ?? {};
  const { uid, nonRoot } = identityOf(pod.spec, model);
  // The model may count on its image to name a user, which another image does not.
  if (image && nonRoot && uid === undefined && pod.spec.os?.name !== 'windows')
    restrictions.runAsUser = NOBODY;
  const basics = (amounts?: Record<string, string>) =>
    Object.fromEntries(Object.entries(amounts ?? {}).filter(([key]) => key === 'cpu' || key === 'memory'));
  return {
    name: freeName(name, allContainers(pod)),
    image: image ?? model.image,
    imagePullPolicy: image ? undefined : model.imagePullPolicy,
    command: ['sh', '-c', script],
    resources: { requests: basics(model.resources?.requests), limits: basics(model.resources?.limits) },
    securityContext: { ...restrictions, ...(capabilities && { capabilities: { drop: capabilities.drop } }) },
  };
}

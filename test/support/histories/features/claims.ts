/** Resource claims. In a history with the setting, most nodes have devices, of which the first is large. */
import { Nodes } from '../../../../pkg/api/core.ts';
import { ResourceSlices } from '../../../../pkg/api/resource.ts';
import { DRA_DRIVER, gpuClass } from '../../../../pkg/sandbox/dra-driver.ts';
import { claim, fromTemplate, GPUS, slice, template, withClaim } from '../../claims.ts';
import { between, oneIn, oneOf } from '../arbitraries.ts';
import { nameOf } from '../cluster.ts';

const where = `device.attributes["${DRA_DRIVER}"].large`;
const TEMPLATES = {
  one: {},
  two: { count: 2 },
  large: { where },
  all: { count: 'All' },
  either: { requests: { gpu: [{ where }, { count: 2 }] } },
};
/** Every pod that asks for it shares this one claim. */
const COMMON = 'common';

const wishOf = ({ spec }) => spec.resourceClaims?.[0].name;
const countOn = ({ metadata }) => Number(metadata.labels.devices ?? 0);

export const claims = {
  fields: {
    settings: { claims: oneIn(4), claimLag: oneIn(2, oneOf(50, 300)) },
    node: { devices: oneOf(2, 3, 4, 1, undefined) },
    queue: { deservedDevices: oneIn(2, between(0, 3)) },
    member: { claim: oneOf(undefined, 'one', 'one', ...Object.keys(TEMPLATES), COMMON) },
  },
  options: {
    node: ({ devices }, settings) =>
      settings.claims && devices ? { labels: { devices: `${devices}` } } : {},
    queue: ({ deservedDevices }, settings) =>
      settings.claims ? { deserved: { [GPUS]: deservedDevices } } : {},
    pod: ({ claim: name }, settings) =>
      settings.claims && name ? (name === COMMON ? withClaim : fromTemplate)(name) : {},
  },
  start({ world, settings }) {
    if (!settings.claims) return;
    world.claimLag = settings.claimLag ?? 0;
    const publish = (node) => {
      const devices = Array.from({ length: countOn(node) }, (_, index) => ({
        name: `gpu-${index}`,
        attributes: { large: { bool: index === 0 } },
      }));
      world.apply(slice(nameOf(node), DRA_DRIVER, devices, { nodeName: nameOf(node) }));
    };
    world.apply(
      gpuClass(),
      claim(COMMON),
      Object.entries(TEMPLATES).map(([name, each]) => template(name, each)),
    );
    world.list(Nodes).forEach(publish);
    world.api.listeners.push((kind, before, after) => {
      if (kind === Nodes && !before) publish(after);
      if (kind === Nodes && !after) world.delete(ResourceSlices, nameOf(before));
    });
  },
  allows(_run, pod, node, placed) {
    if (wishOf(pod) === COMMON && placed.some(([other, host]) => wishOf(other) === COMMON && host !== node))
      return false;
    const wishes = [pod, ...placed.filter(([, host]) => host === node).map(([other]) => other)].map(wishOf);
    const count = (name) => wishes.filter((wish) => wish === name).length;
    const total = countOn(node);
    const getsLarge = Number(count('either') > 0 && count('large') === 0);
    const singles = count('one') + count('large') + Math.min(1, count(COMMON));
    const wanted =
      singles + 2 * (count('two') + count('either')) - getsLarge + Math.max(1, total) * count('all');
    return count('large') <= 1 && wanted <= total;
  },
};

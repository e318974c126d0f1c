/** The config matrix. Two in five histories have the recommended config, with or without eviction. */
import fc from 'fast-check';
import { recommended } from '../../workloads.ts';
import { configWith } from '../../world.ts';
import { oneIn } from '../arbitraries.ts';

const mostly = (value) => fc.option(value, { nil: undefined, freq: 3 });

const custom = fc.record({
  capacity: oneIn(2),
  requeue: mostly(
    fc.record({ quick: oneIn(2), unplaceable: oneIn(2), brokenGang: oneIn(3), uncontended: oneIn(8) }),
  ),
  reservation: mostly(fc.record({ quick: oneIn(2), single: oneIn(4) })),
  fairshare: oneIn(3),
  pools: oneIn(3),
});

export const hasRequeue = ({ custom }) => !custom || !!custom.requeue;
export const hasReservation = ({ custom }) => !custom || !!custom.reservation;

function customConfig({ capacity, requeue, reservation, fairshare }, evicting) {
  const plugins = {
    ...(capacity && { proportion: false, capacity: {} }),
    ...(requeue && {
      inqueuetimeout: {
        'inqueue-timeout': requeue.quick ? '30s' : '5m',
        'only-when-contended': !requeue.uncontended,
      },
    }),
    ...(requeue?.unplaceable && { unplaceable: {} }),
    ...(requeue?.brokenGang && { gang: { 'broken-gang-timeout': '1m' } }),
    ...(reservation && {
      reservation: {
        ...(reservation.quick && {
          'starvation-timeout': '30s',
          'reservation-timeout': '5m',
          'cool-down': '1m',
        }),
        ...(reservation.single && { 'max-reservations': 1 }),
        ...(requeue?.unplaceable && { 'lend-for': '3m' }),
      },
    }),
    ...(requeue?.unplaceable && { largefirst: { 'small-job-timeout': '2m' } }),
    ...(fairshare && { fairshare: { 'user-label': 'user' } }),
  };
  const actions = ['enqueue', 'allocate', ...evicting, 'backfill', ...(requeue ? ['requeue'] : [])];
  return configWith(plugins, actions.join(', '));
}

export const policies = {
  fields: {
    settings: {
      custom: fc.oneof({ weight: 2, arbitrary: fc.constant(undefined) }, { weight: 3, arbitrary: custom }),
      preempt: oneIn(2),
      reclaim: oneIn(2),
    },
    job: { user: oneIn(2, fc.constantFrom('u1', 'u2')) },
  },
  configure(config, settings) {
    const evicting = ['preempt', 'reclaim'].filter((action) => settings[action]);
    Object.assign(
      config,
      settings.custom ? customConfig(settings.custom, evicting) : recommended(...evicting),
    );
  },
  options: { group: ({ user }) => ({ labels: { user } }) },
};

import { expect, test } from 'vitest';
import { ResourceQuotas } from '../../../pkg/api/core.ts';
import { PodGroups } from '../../../pkg/api/scheduling.ts';
import { gang, nodes, pod, podGroup } from '../../support/objects.ts';
import { configWith, world } from '../../support/world.ts';

const quota = (hard, used = {}, spec = {}) => ({
  apiVersion: 'v1',
  kind: 'ResourceQuota',
  metadata: { name: 'team' },
  spec: { hard, ...spec },
  status: { hard, used },
});
const start = (...objects) =>
  world({ config: configWith({ resourcequota: {} }) })
    .apply(nodes(4, { gpu: 4 }), objects)
    .advance();
const group = (name, more) => podGroup(name, { minMember: 4, minResources: { cpu: 4 }, ...more });

test('of two jobs that do not fit together, one is admitted and then the other', () => {
  const w = start(quota({ pods: '6' }), group('a'), group('b'), group('c', { namespace: 'other' })).advance(
    '1h',
  );
  expect([w.phase('a'), w.phase('b'), w.phase('other/c')]).toEqual(['Inqueue', 'Pending', 'Inqueue']);
  expect(w.waitOf('b').message).toBe(
    'ResourceQuota "team" has too little pods: it allows 6, 0 in use, 4 held by admitted jobs, 4 wanted',
  );
  expect(w.delete(PodGroups, 'a').advance().phase('b')).toBe('Inqueue');
});

test('pods that exist are not counted twice', () => {
  const w = start(quota({ cpu: '8' }, { cpu: '4' }), gang('a', 4, { cpu: 1 }), group('b'), group('c'));
  expect([w.phase('a'), w.phase('b'), w.phase('c')]).toEqual(['Running', 'Inqueue', 'Pending']);
});

test('a running job keeps the part of its minimum that it has yet to create', () => {
  const driver = [podGroup('spark', { minResources: { cpu: 6 } }), pod('driver', { group: 'spark', cpu: 1 })];
  const w = start(quota({ 'requests.cpu': '8' }, { 'requests.cpu': '1' }), driver)
    .apply(group('b'))
    .advance();
  expect(w.waitOf('b').message).toContain('1 in use, 5 held by admitted jobs');
  w.patch(ResourceQuotas, 'team', quota({ 'requests.cpu': '10' }));
  expect(w.advance().phase('b')).toBe('Inqueue');
});

test.each([
  [{ 'requests.nvidia.com/gpu': '1' }, { gpu: 2 }],
  [{ memory: '1Gi' }, { 'requests.memory': '2Gi' }],
  [{ 'limits.cpu': '3' }, { cpu: 1, 'limits.cpu': 4 }],
  [{ 'count/pods': '3' }, {}],
])('a quota of %j refuses a minimum of %j', (hard, minResources) => {
  expect(start(quota(hard), group('a', { minResources })).waitOf('a').reason).toBe('ResourceQuotaExceeded');
});

test.each([
  [{ scopes: ['NotBestEffort'] }, 'Pending'],
  [{ scopes: ['BestEffort'] }, 'Inqueue'],
  [{ scopes: ['Terminating'] }, 'Inqueue'],
  [
    {
      scopeSelector: { matchExpressions: [{ scopeName: 'PriorityClass', operator: 'In', values: ['high'] }] },
    },
    'Inqueue',
  ],
  [
    {
      scopeSelector: {
        matchExpressions: [{ scopeName: 'PriorityClass', operator: 'NotIn', values: ['high'] }],
      },
    },
    'Pending',
  ],
])('under a full quota with %j, a job is %s', (scope, phase) => {
  expect(start(quota({ pods: '0' }, {}, scope), group('a')).phase('a')).toBe(phase);
});

import { expect, test } from 'vitest';
import { CelDevice, compileSelector } from '../../../pkg/api/cel/selector.ts';
import { DEVICE, TRUE_AFTER_1_34, TRUE_OF_DEVICE } from '../../support/selectors.ts';

const device = new CelDevice('gpu.example.com', DEVICE);

function verdictOf(expression) {
  const selector = compileSelector(expression);
  return typeof selector === 'string' ? selector : selector(device).verdict;
}

test.each([...TRUE_OF_DEVICE, ...TRUE_AFTER_1_34])('%s', (expression) => {
  expect(verdictOf(expression)).toBe(true);
  expect(verdictOf(`!(${expression}\n)`)).toBe(false);
});

test.each([
  ['device.attributes["gpu.example.com"].colour == "red"', /No such key: colour/],
  ['device.attributes["gpu.example.com"].constructor == "x"', /No such key|[Rr]eserved/],
  ['device.attributes["gpu.example.com"].model', /not a bool/],
  ['device.driver', /of type string, not bool/],
  ['device.capacity["gpu.example.com"].memory > quantity("1Gi")', /no such overload/],
  ['quantity("1 GB").isInteger()', /"1 GB" is not a quantity/],
  ['device.driver.matches("(")', /missing closing \)/],
  ['device.driver ==', /Unexpected/],
  ['pod.name == "a"', /Unknown variable: pod/],
  [`"${'a'.repeat(11_000)}" == ""`, /longer than the limit of 10240/],
  [`${'('.repeat(3000)}true${')'.repeat(3000)}`, /nested too deeply/],
])('a bad selector says why (%#)', (expression, message) => {
  expect(verdictOf(expression)).toMatch(message);
});

const doubled = (seed, step) =>
  `cel.bind(a, ${seed}, ${`cel.bind(a, ${step}, `.repeat(40)}a == a${')'.repeat(41)}`;

test.each([
  ['nested loops', 'cel.bind(l, lists.range(900), l.all(a, l.all(b, l.all(c, a + b + c >= 0))))'],
  [
    'loops whose error is swallowed',
    'cel.bind(l, lists.range(900), l.all(a, l.all(b, l.all(c, true)))) || true',
  ],
  ['a string that doubles', doubled('"aaaaaaaa"', 'a + a')],
  ['a list that doubles', doubled('dyn([1])', 'dyn([a, a])')],
  ['a huge range', 'lists.range(4000000000).size() > 0'],
])('the cost limit ends %s', (_, expression) => {
  expect(verdictOf(expression)).toMatch(/costs more than the limit/);
});

test('a pattern that would backtrack for ever is matched in linear time', () => {
  expect(verdictOf(`"${'a'.repeat(60)}!".matches("^(a+)+$")`)).toBe(false);
});

test('a list of 200 alternatives is within the limits', () => {
  const alternatives = Array.from({ length: 200 }, (_, index) => `device.driver == "d${index}"`);
  expect(verdictOf(alternatives.join(' || '))).toBe(false);
});

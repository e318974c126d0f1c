/** Watches are late, and three in eleven requests fail until outside events stop. */
import { ApiError, ConnectionError } from '../../../../pkg/kube/errors.ts';
import { oneIn } from '../arbitraries.ts';

export const FLAKY_WATCH_LAG = 700;

const FAULTS = [
  new ApiError(500, '', ''),
  new ConnectionError(),
  Object.assign(new ConnectionError(), { applied: true }),
];

/** For checks that take the scheduler to know what the API server holds. */
export const isReliable = ({ flakyApi }) => !flakyApi;

export const flakyApi = {
  fields: { settings: { flakyApi: oneIn(10) } },
  start({ world, settings }) {
    let requests = 0;
    if (settings.flakyApi) world.intercept = () => FAULTS[requests++ % 11];
  },
  stop({ world, settings }) {
    if (settings.flakyApi) world.intercept = () => undefined;
  },
};

/** Some jobs are `noisy`, and `quiet` ones share no node with those. */
import { apart, app, HOST, term } from '../../peers.ts';
import { oneIn, oneOf } from '../arbitraries.ts';

const OPTIONS = { noisy: app('noisy'), quiet: apart(term('noisy', HOST)) };

export const antiAffinity = {
  fields: { job: { peer: oneIn(5, oneOf('noisy', 'quiet')) } },
  options: { pod: ({ peer }) => OPTIONS[peer] ?? {} },
};

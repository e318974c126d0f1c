/** Why no domain takes a gang, in words: the limit, the best domain, and what that lacks. */
import { HyperNodes, isHard, type NetworkTopology, TOPOLOGY_PLUGIN } from '../api/topology.ts';
import { describeAmounts } from '../model/amounts.ts';
import type { Job } from '../model/job.ts';
import type { Diagnosis, Wait } from '../model/wait.ts';
import { topologyOf } from '../topology/of-cluster.ts';
import { scopeOf } from '../topology/scope.ts';
import type { Domain, Topology } from '../topology/tree.ts';
import { hasTopology, isInside, type Level, meets, type Need, rulesOf } from './levels.ts';
import type { Session } from './session.ts';

/** A domain that had room by count, and why its pods did not fit there. */
export interface Tried {
  readonly level: Level;
  readonly domain: Domain;
  readonly wait: Wait;
}

const PLUGIN_OFF = `the plugin ${TOPOLOGY_PLUGIN} is off`;
const NO_HYPERNODES = 'there are no HyperNodes';

const limitOf = ({ highestTierName, highestTierAllowed }: NetworkTopology): string =>
  highestTierName ? `tier "${highestTierName}"` : `tier ${highestTierAllowed}`;

const faultOf = ({ title, fault }: Domain): string => `${title} is invalid, since ${fault!.message}`;

/** Why a hard limit of the job cannot be honoured, however much room there is. */
export function unhonoured(session: Session, job: Job): Wait | undefined {
  for (const rule of hasTopology(job) ? rulesOf(job).filter(isHard) : []) {
    const cause = session.tiers.has(TOPOLOGY_PLUGIN)
      ? whyNoDomain(topologyOf(session.cluster), rule)
      : PLUGIN_OFF;
    const message = `its hard limit of ${limitOf(rule)} cannot be honoured, as ${cause}`;
    if (cause)
      return { reason: 'TopologyUnavailable', message, hopeless: true, unplaceable: true, retryOn: [] };
  }
  return undefined;
}

/** Tells the awake jobs whose soft topology cannot be acted on. They run all the same. */
export function reportIdlePreferences(session: Session): void {
  const isOn = session.tiers.has(TOPOLOGY_PLUGIN);
  if (isOn && session.cluster.objects(HyperNodes).size > 0) return;
  const message = `a soft networkTopology has no effect while ${isOn ? NO_HYPERNODES : PLUGIN_OFF}`;
  for (const job of session.jobs)
    if (hasTopology(job) && !rulesOf(job).some(isHard)) session.report(job, 'NotActedOn', message);
}

function whyNoDomain(topology: Topology, rule: NetworkTopology): string | undefined {
  if (topology.flat) return NO_HYPERNODES;
  const { domains } = topology;
  const { highestTierName: name, highestTierAllowed: tier } = rule;
  if (topology.allowedBy(rule).size > 0) return undefined;
  const faulty = domains.find((each) => (name ? each.tierName === name : each.tier <= tier!));
  if (faulty) return faultOf(faulty);
  if (!name)
    return `the lowest tier is ${domains.reduce((lowest, each) => Math.min(lowest, each.tier), Infinity)}`;
  const names = [...new Set(domains.flatMap(({ tierName }) => tierName ?? []))].slice(0, 5);
  return `no HyperNode has that tierName${names.length > 0 ? `; there are "${names.join('", "')}"` : ''}`;
}

const subjectOf = ({ subgroup }: Level): string =>
  subgroup ? `subgroup ${subgroup.key} of "${subgroup.policy.name}"` : 'the gang';

/** The part before the colon names the limit, and stays the same while the job waits. */
function headlineOf(gang: Level): string {
  const hard = [gang, ...gang.parts].filter(({ rule }) => isHard(rule));
  const limits = hard.map(
    ({ rule, subgroup }) => `${subgroup ? 'each subgroup ' : ''}within ${limitOf(rule!)}`,
  );
  return ['the gang does not fit', [...new Set(limits)].join(' and '), 'now'].filter(Boolean).join(' ');
}

interface Shortfall {
  readonly text: string;
  readonly domain: Domain;
  readonly level: Level;
}

function bestOf(domains: readonly Domain[], measure: (domain: Domain) => number): Domain {
  return domains.reduce((best, each) => (measure(each) > measure(best) ? each : best));
}

/** What the level lacks in the domain that comes nearest. Undefined if some domain has room by count. */
function shortfallOf(level: Level, within: Domain): Shortfall | undefined {
  const domains = level.domains(within);
  const subject = subjectOf(level);
  if (domains.length === 0)
    return {
      level,
      domain: within,
      text: `the running members of ${subject} are in no one domain within the limit`,
    };
  const needs = level.needs('now');
  if (domains.some((domain) => meets(domain, needs))) return undefined;
  const part = ({ index }: Domain, { room, count }: Need): number => room[index]! / count;
  // Of the domains around running members, the widest says all. Others are compared by room, then by size.
  const sizes = level.main.places.ifEmpty;
  const domain =
    level.placed.length > 0
      ? domains.at(-1)!
      : bestOf(
          domains,
          (each) => Math.min(...needs.map((need) => part(each, need))) + sizes[each.index]! * 1e-12,
        );
  const { room, count, series, batch } = needs.find((need) => part(domain, need) < 1)!;
  const where = domain.title + (level.placed.length > 0 ? `, where the rest of ${subject} runs,` : '');
  const has = `${where} has room for ${room[domain.index]} of ${count}`;
  if (batch)
    return {
      level,
      domain,
      text: `${has} pods that ask for ${describeAmounts(batch.places.task.shape.requests)}`,
    };
  const { places, size, parts, allowed } = series!;
  const counts = places.now;
  const widest = [...allowed].filter((each) => isInside(each, domain) && !allowed.has(each.parent!));
  if (widest.length === 0) return { level, domain, text: `${has} subgroups` };
  const next = bestOf(widest, ({ index }) => counts[index]! % size);
  const text = `${has} subgroups; for the next, ${next.title} has room for ${counts[next.index]! % size} of ${size} pods`;
  return { level: parts[0]!, domain: next, text };
}

/** Of the gang, else of the first subgroup that has one. */
function firstShortfall(gang: Level): Shortfall | undefined {
  let shortfall: Shortfall | undefined;
  for (const level of [gang, ...gang.parts]) shortfall ??= shortfallOf(level, gang.topology.root);
  return shortfall;
}

/** What the network would lack for the gang, whatever else it waits for. */
export function describeShortfall(gang: Level): string | undefined {
  const shortfall = firstShortfall(gang);
  return shortfall && `${headlineOf(gang)}: ${shortfall.text}`;
}

export function noDomainWait(session: Session, gang: Level, tried: Tried | undefined): Wait {
  const { root, domains } = gang.topology;
  const facts = { reason: 'NotEnoughResources', unplaceable: true, wantsNodes: true };
  const shortfall = firstShortfall(gang);
  if (!shortfall && tried) {
    const { level, domain, wait } = tried;
    if (!wait.misfit || wait.misfit.never) return wait;
    const details = wait.message.replace(/^the gang does not fit now: /, '');
    const subject = level.subgroup ? ` for ${subjectOf(level)}` : '';
    return { ...wait, message: `${headlineOf(gang)}: in ${domain.title}${subject}, ${details}` };
  }
  const { level = gang, domain = root, text = 'its subgroups do not all fit together' } = shortfall ?? {};
  const misfit: Diagnosis = session.search(level.main.places.task, scopeOf(domain)).misfit();
  const faulty = domains.find(({ fault }) => fault);
  const message = `${headlineOf(gang)}: ${text}${faulty ? `; ${faultOf(faulty)}` : ''}`;
  return {
    ...facts,
    message,
    misfit,
    retryOn: [...new Set([...misfit.retryOn, ...(tried?.wait.retryOn ?? [])])],
  };
}

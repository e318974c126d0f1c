/** Kubernetes' CEL functions for addresses, URLs and the formats of names, which network devices use. */
import { type Environment, Optional } from '@marcbachmann/cel-js';
import ipaddr from 'ipaddr.js';
import { accepts } from './values.ts';

class Ip {
  constructor(readonly address: ipaddr.IPv4 | ipaddr.IPv6) {}

  /** Leading zeros, zones and IPv4 within IPv6 are refused, as in Kubernetes. */
  static parse(text: string): Ip {
    const isPlain =
      ipaddr.IPv4.isValidFourPartDecimal(text) || (/^[\da-f:]+$/i.test(text) && text.includes(':'));
    if (!isPlain) throw new RangeError(`"${text}" is not an IP address`);
    return new Ip(ipaddr.parse(text));
  }

  toString(): string {
    return this.address.toString();
  }
}

class Cidr {
  constructor(
    readonly ip: Ip,
    readonly bits: number,
  ) {}

  static parse(text: string): Cidr {
    return new Cidr(Ip.parse(text.split('/')[0]!), ipaddr.parseCIDR(text)[1]);
  }

  has({ address }: Ip): boolean {
    return address.kind() === this.ip.address.kind() && address.match(this.ip.address, this.bits);
  }

  toString(): string {
    return `${this.ip}/${this.bits}`;
  }
}

/** A path alone is a URL too. */
class Url {
  readonly parts: URL;

  constructor(readonly text: string) {
    this.parts = new URL(text, text.startsWith('/') ? 'path:/' : undefined);
  }
}

class Format {
  constructor(readonly isValid: (text: string) => boolean) {}
}

const LABEL = '[a-z0-9](?:[-a-z0-9]*[a-z0-9])?';
const NAME = '[A-Za-z0-9](?:[-\\w.]{0,61}[A-Za-z0-9])?';
const DATE = '\\d{4}-\\d\\d-\\d\\d';

function shaped(pattern: string, longest = Infinity): (text: string) => boolean {
  const whole = new RegExp(`^(?:${pattern})$`);
  return (text) => text.length <= longest && whole.test(text);
}

const DNS_NAMES = {
  dns1123Label: shaped(LABEL, 63),
  dns1035Label: shaped(`(?=[a-z])${LABEL}`, 63),
  dns1123Subdomain: shaped(`${LABEL}(?:\\.${LABEL})*`, 253),
};
const FORMATS = new Map(
  Object.entries({
    ...DNS_NAMES,
    ...Object.fromEntries(
      Object.entries(DNS_NAMES).map(([name, isValid]) => [
        `${name}Prefix`,
        (text: string) => isValid(text.replace(/(?<=.)-$/, 'a')),
      ]),
    ),
    qualifiedName: shaped(`(?:${LABEL}(?:\\.${LABEL})*/)?${NAME}`, 317),
    labelValue: shaped(`(?:${NAME})?`),
    uri: accepts((text: string) => new Url(text)),
    uuid: shaped('[\\da-fA-F]{8}(?:-?[\\da-fA-F]{4}){3}-?[\\da-fA-F]{12}'),
    byte: shaped('(?:[A-Za-z\\d+/]{4})*(?:[A-Za-z\\d+/]{2}==|[A-Za-z\\d+/]{3}=)?'),
    date: shaped(DATE),
    datetime: shaped(`${DATE}[Tt]\\d\\d:\\d\\d:\\d\\d(?:\\.\\d+)?(?:[Zz]|[+-]\\d\\d:\\d\\d)`),
  }).map(([name, isValid]) => [name, new Format(isValid)]),
);

const NOT_GLOBAL = ['unspecified', 'loopback', 'linkLocal', 'multicast', 'broadcast'];
const LOCAL_MULTICAST = ['224.0.0.0/24', 'ff02::/16'].map(Cidr.parse);
const inRange = (name: string) => (ip: Ip) => ip.address.range() === name;
const covers = (a: Cidr, b: Cidr): boolean => a.bits <= b.bits && a.has(b.ip);

const FUNCTIONS = {
  'ip(string): IP': Ip.parse,
  'isIP(string): bool': accepts(Ip.parse),
  'ip_isCanonical(string): bool': (text: string) => `${Ip.parse(text)}` === text,
  'string(IP): string': String,
  'IP.family(): int': ({ address }: Ip) => (address.kind() === 'ipv4' ? 4n : 6n),
  'IP.isUnspecified(): bool': inRange('unspecified'),
  'IP.isLoopback(): bool': inRange('loopback'),
  'IP.isLinkLocalUnicast(): bool': inRange('linkLocal'),
  'IP.isLinkLocalMulticast(): bool': (ip: Ip) => LOCAL_MULTICAST.some((cidr) => cidr.has(ip)),
  'IP.isGlobalUnicast(): bool': ({ address }: Ip) => !NOT_GLOBAL.includes(address.range()),

  'cidr(string): CIDR': Cidr.parse,
  'isCIDR(string): bool': accepts(Cidr.parse),
  'string(CIDR): string': String,
  'CIDR.ip(): IP': ({ ip }: Cidr) => ip,
  'CIDR.prefixLength(): int': ({ bits }: Cidr) => BigInt(bits),
  'CIDR.containsIP(IP): bool': (cidr: Cidr, ip: Ip) => cidr.has(ip),
  'CIDR.containsIP(string): bool': (cidr: Cidr, text: string) => cidr.has(Ip.parse(text)),
  'CIDR.containsCIDR(CIDR): bool': covers,
  'CIDR.containsCIDR(string): bool': (cidr: Cidr, text: string) => covers(cidr, Cidr.parse(text)),
  'CIDR.masked(): CIDR': (cidr: Cidr) => {
    const family = cidr.ip.address.kind() === 'ipv4' ? ipaddr.IPv4 : ipaddr.IPv6;
    return new Cidr(new Ip(family.networkAddressFromCIDR(`${cidr}`)), cidr.bits);
  },

  'url(string): URL': (text: string) => new Url(text),
  'isURL(string): bool': FORMATS.get('uri')!.isValid,
  'URL.getScheme(): string': ({ text, parts }: Url) =>
    text.startsWith('/') ? '' : parts.protocol.slice(0, -1),
  'URL.getHost(): string': hostOf,
  'URL.getHostname(): string': (url: Url) =>
    hostOf(url)
      .replace(/:\d*$/, '')
      .replace(/^\[|]$/g, ''),
  'URL.getPort(): string': (url: Url) => /:(\d+)$/.exec(hostOf(url))?.[1] ?? '',
  'URL.getEscapedPath(): string': ({ text, parts }: Url) =>
    /^[^/]*\/\/[^/]*$/.test(text) ? '' : parts.pathname,
  'URL.getQuery(): map': ({ parts: { searchParams } }: Url) =>
    new Map([...searchParams.keys()].map((key) => [key, searchParams.getAll(key)])),

  'format_named(string): optional<dyn>': (name: string) => Optional.of(FORMATS.get(name)),
  'Format.validate(string): optional<dyn>': ({ isValid }: Format, text: string) =>
    isValid(text) ? Optional.none() : Optional.of(['it does not have that format']),
};

/** As written: `URL` would drop a default port. */
function hostOf({ text }: Url): string {
  return /^[^/]+\/\/(?:[^/?#@]*@)?([^/?#]*)/.exec(text)?.[1] ?? '';
}

export function registerNetwork(environment: Environment): void {
  for (const [name, type] of Object.entries({ IP: Ip, CIDR: Cidr, URL: Url, Format }))
    environment.registerType(name, type);
  for (const type of ['IP', 'CIDR'])
    environment.registerOperator(`${type} == ${type}`, (a: object, b: object) => `${a}` === `${b}`);
  environment.registerOperator('URL == URL', (a: Url, b: Url) => a.text === b.text);
  for (const [signature, handler] of Object.entries(FUNCTIONS))
    environment.registerFunction(signature, handler);
  for (const [name, format] of FORMATS)
    environment.registerFunction(`format_${name}(): Format`, () => format);
}

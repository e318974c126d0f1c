/** Chooses the proxy for an API server by kubectl's rules: `proxy-url`, else the environment. */
import { BlockList, isIP } from 'node:net';

const PORTS: Record<string, number> = { 'http:': 80, 'https:': 443, 'socks5:': 1080, 'socks5h:': 1080 };
const LOOPBACK = ['127.0.0.0/8', '::1'];

/** The host has no brackets, even if it is an IPv6 address. */
export const endpointOf = ({ hostname, port, protocol }: URL) => ({
  host: hostname.replace(/^\[(.*)\]$/, '$1'),
  port: Number(port || PORTS[protocol]),
});

export function proxyFor(server: URL, proxyUrl: string | undefined, env: NodeJS.ProcessEnv): URL | undefined {
  if (proxyUrl) return parseProxy(proxyUrl, '"proxy-url"');
  const variable = (name: string) => (env[name] || env[name.toLowerCase()] || '').trim();
  const name = server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const { host, port } = endpointOf(server);
  const exemptions = [...LOOPBACK, ...variable('NO_PROXY').toLowerCase().split(',')];
  if (host === 'localhost' || exemptions.some((entry) => exempts(entry.trim(), host, port))) return undefined;
  return variable(name) ? parseProxy(variable(name), name) : undefined;
}

function parseProxy(address: string, source: string): URL {
  const url = address.includes('://') ? address : `http://${address}`;
  if (URL.canParse(url) && new URL(url).protocol in PORTS) return new URL(url);
  // The address is not quoted, since it may hold a password.
  throw new Error(`${source} must be a URL that starts with http://, https:// or socks5://`);
}

/** An entry of NO_PROXY is `*`, a CIDR range, or an address or a domain with an optional port. */
function exempts(entry: string, host: string, port: number): boolean {
  if (entry === '*') return true;
  const [, bracketed, plain, onlyPort] = /^(?:\[(.+)\]|([^:]+))(?::(\d+))?$/.exec(entry) ?? [];
  if (onlyPort && Number(onlyPort) !== port) return false;
  const [name = '', bits] = (bracketed ?? plain ?? entry).split('/');
  if (isIP(name)) {
    const [family, width] = isIP(name) === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
    const prefix = Number(bits ?? width);
    if (isIP(host) !== isIP(name) || !Number.isInteger(prefix) || prefix < 0 || prefix > width) return false;
    const range = new BlockList();
    range.addSubnet(name, prefix, family);
    return range.check(host, family);
  }
  if (!name || isIP(host)) return false;
  // A leading dot leaves out the domain itself.
  return /^\*?\./.test(name) ? host.endsWith(name.replace('*', '')) : `.${host}`.endsWith(`.${name}`);
}

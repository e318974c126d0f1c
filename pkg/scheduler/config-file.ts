/** Reads the config file, and follows its changes. */
import { readFileSync, statSync } from 'node:fs';
import { type Catalog, type Config, DEFAULT_CONFIG, loadConfig } from '../framework/config.ts';
import { MAX_BYTES } from '../framework/config-reader.ts';

const POLL = 1000;

function readText(file: string): string {
  if (statSync(file).size > MAX_BYTES) throw new Error(`${file}: larger than the limit of 1 MiB`);
  return readFileSync(file, 'utf8');
}

/** Without a file, Volcano's default. */
export function readConfig(file: string | undefined, catalog: Catalog): Config {
  return loadConfig(
    file === undefined ? DEFAULT_CONFIG : readText(file),
    file ?? 'the default config',
    catalog,
  );
}

/**
 * Calls `changed` with the config or its error, at once and then whenever the text changes. It reads
 * the file again each second, since a ConfigMap changes by a swap of symlinks that a watch would miss.
 */
export function followConfig(
  file: string,
  catalog: Catalog,
  changed: (config: Config | Error) => void,
): () => void {
  let last: string | undefined;
  const look = (): void => {
    let text: string | undefined;
    try {
      text = readText(file);
      if (text !== last) changed(loadConfig(text, file, catalog));
    } catch (error) {
      text ??= (error as Error).message;
      if (text !== last) changed(error as Error);
    }
    last = text;
  };
  look();
  const timer = setInterval(look, POLL).unref();
  return () => clearInterval(timer);
}

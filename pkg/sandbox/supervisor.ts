/** Child processes and scratch files that cannot outlive this process. */
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdtempSync, openSync, readFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const START_TIMEOUT = 120_000;
const STOP_TIMEOUT = 15_000;

/**
 * Each line of input lists the process groups that are alive. The kernel ends the input however the
 * writer dies, so this cleans up after SIGKILL too, which no signal handler can.
 */
const GUARD = `
trap '' INT TERM HUP
while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done
rm -rf "$1" || { sleep 1; rm -rf "$1"; }`;

export class Child {
  /** The exit status, or the signal that ended the process. */
  readonly exited: Promise<number | NodeJS.Signals>;

  constructor(
    readonly name: string,
    readonly logFile: string,
    private readonly process: ChildProcess,
  ) {
    this.exited = new Promise((resolve) => process.once('exit', (code, signal) => resolve(code ?? signal!)));
  }

  get pid(): number {
    return this.process.pid!;
  }

  get running(): boolean {
    return this.process.exitCode === null && this.process.signalCode === null;
  }

  /** Standard output and standard error so far. */
  logs(): string {
    return readFileSync(this.logFile, 'utf8');
  }

  /** An error that ends with the last lines of the log. */
  failure(what: string): Error {
    return new Error(`${this.name} ${what}:\n${this.logs().trimEnd().split('\n').slice(-15).join('\n')}`);
  }

  kill(signal: NodeJS.Signals = 'SIGKILL'): void {
    this.process.kill(signal);
  }

  /** Asks the process to end, and kills it if it does not. */
  async stop(): Promise<number | NodeJS.Signals> {
    this.kill('SIGTERM');
    this.kill('SIGCONT');
    const timer = setTimeout(() => this.kill(), STOP_TIMEOUT);
    return this.exited.finally(() => clearTimeout(timer));
  }

  /** Polls until `ready` gives a truthy value. A throw counts as not yet; the end of the process is an error. */
  async until<T>(ready: () => T | Promise<T>): Promise<NonNullable<T>> {
    const deadline = Date.now() + START_TIMEOUT;
    let cause: unknown;
    while (this.running) {
      try {
        const value = await ready();
        if (value) return value;
      } catch (error) {
        cause = error;
      }
      if (Date.now() > deadline) throw this.failure(`was not ready in time${cause ? ` (${cause})` : ''}`);
      await sleep(50);
    }
    throw this.failure(`exited with ${await this.exited}`);
  }
}

export class Supervisor {
  /** A private directory, removed on `close`. */
  readonly dir: string;
  private readonly guard: ChildProcess;
  private readonly children = new Set<Child>();
  private readonly starts = new Map<string, number>();
  private closed?: Promise<void>;

  constructor(parent = tmpdir()) {
    this.dir = mkdtempSync(join(parent, 'rota-'));
    this.guard = spawn('/bin/sh', ['-c', GUARD, 'rota-guard', this.dir], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    this.guard.unref();
    (this.guard.stdin as Socket).unref();
  }

  /** Starts a process in a group of its own, so that Ctrl-C reaches only us and we choose the order of stops. */
  async spawn(name: string, file: string, args: string[], env: NodeJS.ProcessEnv = {}): Promise<Child> {
    if (this.closed) throw new Error(`cannot start ${name} after a stop`);
    const count = (this.starts.get(name) ?? 0) + 1;
    this.starts.set(name, count);
    const logFile = join(this.dir, count === 1 ? `${name}.log` : `${name}-${count}.log`);
    const log = openSync(logFile, 'a');
    const started = spawn(file, args, {
      detached: true,
      stdio: ['ignore', log, log],
      env: { ...process.env, ...env },
    });
    closeSync(log);
    const child = new Child(name, logFile, started);
    if (started.pid !== undefined) {
      this.children.add(child);
      this.report();
      void child.exited.then(() => this.children.delete(child) && this.report());
    }
    await once(started, 'spawn');
    return child;
  }

  /** Kills every child and removes the directory. */
  close(): Promise<void> {
    this.closed ??= (async () => {
      this.guard.ref();
      this.guard.stdin!.end();
      await Promise.all([once(this.guard, 'exit'), ...[...this.children].map((child) => child.exited)]);
    })();
    return this.closed;
  }

  private report(): void {
    if (this.guard.stdin!.writable) {
      this.guard.stdin!.write(`${[...this.children].map((child) => child.pid).join(' ')}\n`);
    }
  }
}

/** A Command is carried out first and deleted afterwards, so that a crash between the two loses nothing. */
import type { Command } from '../api/batch.ts';
import type { KubeObject } from '../api/core.ts';
import { isDeleting, type Note, normal, versionOf, warning } from './objects.ts';

/** In the order of their creation. Timestamps would not tell two within a second apart. */
export const inOrder = (commands: Command[]): Command[] =>
  commands.filter((command) => !isDeleting(command)).sort((a, b) => versionOf(a) - versionOf(b));

export const isAimedAt = ({ target }: Command, object: KubeObject): boolean =>
  !target.uid || target.uid === object.metadata.uid;

/** What its sender gave as the cause, in brackets after a space, if anything. */
export function remarkOf({ reason, message }: Command): string {
  const why = [reason, message].filter(Boolean).join(': ').slice(0, 256);
  return why && ` (${why})`;
}

const describeCommand = (command: Command): string =>
  `${command.action} by Command ${command.metadata.name}${remarkOf(command)}`;

export const issued = (command: Command): Note => normal('CommandIssued', describeCommand(command));

export const refused = (command: Command, why: string): Note =>
  warning('CommandRefused', `${describeCommand(command)} has no effect: ${why}`);

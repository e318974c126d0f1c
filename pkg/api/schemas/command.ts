import { z } from 'zod';
import { JOB_COMMANDS, QUEUE_COMMANDS } from '../batch.ts';
import { age, column, type Definition, rules, text } from './fields.ts';

export const command = {
  schema: z
    .object({
      action: z.enum([...JOB_COMMANDS, ...QUEUE_COMMANDS]).describe('What to do. AbortJob suspends a Job.'),
      target: z
        .object({
          apiVersion: text('Its API version.'),
          kind: z.enum(['Job', 'Queue']).describe('Its kind.'),
          name: z.string().min(1).describe('Its name.'),
          uid: text('If set, the Command applies only to the object with this UID.'),
          controller: z.boolean().optional().describe('Part of an owner reference; it has no meaning here.'),
          blockOwnerDeletion: z
            .boolean()
            .optional()
            .describe('Part of an owner reference; it has no meaning here.'),
        })
        .describe('A Job in the same namespace, or a Queue.'),
      reason: text('Why, in one word.'),
      message: text('Why, for people.'),
    })
    .meta({
      description:
        'Asks the controller to act once on a Job or a Queue. The controller then deletes the Command.',
      ...rules([
        'self.action.endsWith(self.target.kind)',
        'the action does not apply to this kind of target',
      ]),
    }),
  shortNames: [],
  statusSubresource: false,
  columns: [column('Action', 'string', '.action'), column('Target', 'string', '.target.name'), age],
} satisfies Definition;

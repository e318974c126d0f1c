import { z } from 'zod';
import { unknownWord } from '../framework/suggest.ts';

/** Arguments of which one, `list`, names resources that each may have a weight under the key `<list>.<resource>`. */
export function withResourceWeights<Known extends z.ZodRawShape>(
  plugin: string,
  known: Known,
  list: keyof Known & string,
  weight: z.ZodType,
) {
  const prefix = `${list}.`;
  return z.looseObject(known).superRefine((given: Record<string, unknown>, context) => {
    const keys = [...Object.keys(known), ...(given[list] as string[]).map((resource) => prefix + resource)];
    for (const key of Object.keys(given).filter((each) => !(each in known))) {
      const unlisted =
        key.startsWith(prefix) && `"${key.slice(prefix.length)}" is not listed in ${list}; add it there`;
      const problem = keys.includes(key)
        ? weight.safeParse(given[key]).error?.issues[0]?.message
        : unlisted || unknownWord(`argument of ${plugin}`, key, keys);
      if (problem) context.addIssue({ code: 'custom', path: [key], message: problem });
    }
  });
}

/** Checks a graph of `dependsOn`: the tasks of a Job, or the steps of a JobFlow. */

/** Throws on a cycle, or on a name that is not in the graph. `what` is the word for one of its members. */
export function checkDependencies(graph: ReadonlyMap<string, readonly string[]>, what: string): void {
  const sound = new Set<string>();
  const visit = (name: string, path: string[]): void => {
    if (sound.has(name)) return;
    if (path.includes(name)) {
      throw new Error(`dependsOn has a cycle: ${[...path.slice(path.indexOf(name)), name].join(' -> ')}`);
    }
    const needs = graph.get(name);
    if (!needs)
      throw new Error(`${what} ${path.at(-1)} has ${name} in dependsOn, but there is no such ${what}`);
    for (const next of needs) visit(next, [...path, name]);
    sound.add(name);
  };
  for (const name of graph.keys()) visit(name, []);
}

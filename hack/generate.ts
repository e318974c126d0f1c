/** Writes crds/ from the schemas in pkg/api. With `--check`, fails if it is stale instead. */
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { stringify } from 'yaml';
import { z } from 'zod';
import { Commands, CronJobs, Jobs } from '../pkg/api/batch.ts';
import type { Kind } from '../pkg/api/core.ts';
import { JobFlows, JobTemplates } from '../pkg/api/flow.ts';
import { PodGroups, Queues } from '../pkg/api/scheduling.ts';
import { command } from '../pkg/api/schemas/command.ts';
import { cronJob } from '../pkg/api/schemas/cronjob.ts';
import type { Definition } from '../pkg/api/schemas/fields.ts';
import { jobFlow, jobTemplate } from '../pkg/api/schemas/flow.ts';
import { hyperNode } from '../pkg/api/schemas/hypernode.ts';
import { job } from '../pkg/api/schemas/job.ts';
import { podGroup } from '../pkg/api/schemas/podgroup.ts';
import { queue } from '../pkg/api/schemas/queue.ts';
import { HyperNodes } from '../pkg/api/topology.ts';

const definitions: [Kind, Definition][] = [
  [PodGroups, podGroup],
  [Queues, queue],
  [Jobs, job],
  [CronJobs, cronJob],
  [Commands, command],
  [JobFlows, jobFlow],
  [JobTemplates, jobTemplate],
  [HyperNodes, hyperNode],
];

function openApiSchema(schema: z.ZodObject): object {
  const { properties, ...rest } = z.toJSONSchema(schema, {
    target: 'openapi-3.0',
    io: 'input',
    unrepresentable: 'any',
    override({ jsonSchema }) {
      if (jsonSchema.type !== 'integer') return;
      jsonSchema.format = jsonSchema.maximum === Number.MAX_SAFE_INTEGER ? 'int64' : 'int32';
      if (jsonSchema.format === 'int64') delete jsonSchema.maximum;
    },
  });
  const header = { apiVersion: { type: 'string' }, kind: { type: 'string' }, metadata: { type: 'object' } };
  return { ...rest, properties: { ...header, ...properties } };
}

function render({ apiVersion, kind, plural, namespaced }: Kind, definition: Definition): [string, string] {
  const [group, version] = apiVersion.split('/');
  const crd = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: namespaced ? 'Namespaced' : 'Cluster',
      names: {
        kind,
        listKind: `${kind}List`,
        plural,
        singular: kind.toLowerCase(),
        shortNames: definition.shortNames,
      },
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          ...(definition.statusSubresource && { subresources: { status: {} } }),
          additionalPrinterColumns: definition.columns,
          schema: { openAPIV3Schema: openApiSchema(definition.schema) },
        },
      ],
    },
  };
  // kubectl reads YAML 1.1, in which more words need quotes.
  const yaml = stringify(crd, { version: '1.1', aliasDuplicateObjects: false, lineWidth: 110 });
  return [
    `${group}_${plural}.yaml`,
    `# Generated from pkg/api by \`npm run generate\`. Do not edit.\n${yaml}`,
  ];
}

const directory = new URL('../crds/', import.meta.url);
const files = new Map(definitions.map(([kind, definition]) => render(kind, definition)));

if (process.argv.includes('--check')) {
  const stale = [...new Set([...files.keys(), ...readdirSync(directory)])].filter((name) => {
    const file = new URL(name, directory);
    return !existsSync(file) || readFileSync(file, 'utf8') !== files.get(name);
  });
  if (stale.length > 0) {
    console.error(`crds/ differs from pkg/api in ${stale.join(', ')}. Run: npm run generate`);
    process.exitCode = 1;
  }
} else {
  for (const [name, content] of files) writeFileSync(new URL(name, directory), content);
}

/** The kinds of `flow.volcano.sh`. Their schemas are imported as types only. */
import type { z } from 'zod';
import { defineKind, type KubeObject, optionalKind } from './core.ts';
import type { jobFlow, jobTemplate } from './schemas/flow.ts';

export type JobFlow = KubeObject & z.input<typeof jobFlow.schema>;
export type FlowStep = JobFlow['spec']['flows'][number];
export type FlowStatus = NonNullable<JobFlow['status']>;
export type JobTemplate = KubeObject & z.input<typeof jobTemplate.schema>;

const VERSION = 'flow.volcano.sh/v1alpha1';
export const JobFlows = optionalKind(defineKind<JobFlow>(VERSION, 'JobFlow', 'jobflows', 'Namespaced'));
export const JobTemplates = optionalKind(
  defineKind<JobTemplate>(VERSION, 'JobTemplate', 'jobtemplates', 'Namespaced'),
);

/** With no more than this, the record of every step fits in the flow's status. */
export const MAX_STEPS = 500;

/** Label and annotation of a step's Job, as `<namespace>.<name>`. */
export const CREATED_BY_FLOW = 'volcano.sh/createdByJobFlow';
export const CREATED_BY_TEMPLATE = 'volcano.sh/createdByJobTemplate';

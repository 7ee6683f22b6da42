/** What a check says of one flow. */

import type { Column, Nature } from "../api/shapes";
import type { Schema } from "../forms/schema";
import { type Flow, outputOf, sourceOf } from "./model";

export type Kind = Nature | "action";

/** What flows out of a port. Null is unknown, as after a mistake. */
export interface Carried {
  kind: Kind | null;
  columns: Column[] | null;
}

export interface FlowMistake {
  code: string;
  message: string;
  hint: string | null;
  node: string | null;
  port: string | null;
  field: (string | number)[] | null;
  range: [number, number] | null;
}

interface Signature {
  name: string;
  parameters: Column[];
}

interface NodeReport extends Carried {
  time: string | null;
  outputs: Record<string, Carried>;
  /** The settings that tidegate.toml gives in the place of the node's own. */
  overridden?: string[];
}

export interface FlowReport {
  nodes: Record<string, NodeReport>;
  mistakes: FlowMistake[];
  streams: { name: string }[];
  devices: { name: string; attributes: Column[]; actions: Signature[] }[];
  templates: (Signature & { help: string })[];
}

export const UNCHECKED: FlowReport = {
  nodes: {},
  mistakes: [],
  streams: [],
  devices: [],
  templates: [],
};

const UNKNOWN: Carried = { kind: null, columns: null };

/** These only mean that the author has not got there yet. They are in the order of the work. */
const UNFINISHED = ["unwired", "missing-setting", "dead-end"];

export const isUnfinished = ({ code }: FlowMistake) => UNFINISHED.includes(code);

/** A node's mistakes, the most pressing first. A setting is called what its form calls it. */
export function mistakesOf(
  report: FlowReport,
  node: string,
  { properties = {} }: Schema,
): FlowMistake[] {
  const titled = (mistake: FlowMistake) => {
    const key = mistake.field?.[0] ?? "";
    const title = mistake.code === "missing-setting" && properties[key]?.title;
    return title
      ? { ...mistake, message: mistake.message.replace(`\`${key}\``, `“${title}”`) }
      : mistake;
  };
  return report.mistakes
    .filter((mistake) => mistake.node === node)
    .map(titled)
    .sort((a, b) => UNFINISHED.indexOf(a.code) - UNFINISHED.indexOf(b.code));
}

export function carriedBy(report: FlowReport, from: string): Carried {
  const node = report.nodes[sourceOf(from)];
  const output = outputOf(from);
  return (output ? node?.outputs[output] : node) ?? UNKNOWN;
}

export function columnsInto(flow: Flow, report: FlowReport, node: string, port: string): Column[] {
  const [from] = flow.nodes[node]?.inputs?.[port] ?? [];
  return (from && carriedBy(report, from).columns) || [];
}

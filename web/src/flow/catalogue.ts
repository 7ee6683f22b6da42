/** The kinds of node that the server knows. */

import { get } from "../api/client";
import type { Schema } from "../forms/schema";
import type { Kind } from "./report";

export interface InputPort {
  name: string;
  accepts: Kind[];
  many: boolean;
  required: boolean;
  help: string;
}

export interface OutputPort {
  name: string;
  gives: "data" | "action";
  help: string;
}

export interface NodeType {
  type: string;
  title: string;
  group: string;
  help: string;
  inputs: InputPort[];
  outputs: OutputPort[];
  settings: Schema;
}

export interface Catalogue {
  groups: string[];
  kinds: Record<Kind, string>;
  nodes: NodeType[];
}

let loaded: Catalogue | undefined;

export async function loadCatalogue(): Promise<Catalogue> {
  loaded ??= await get<Catalogue>("catalogue");
  return loaded;
}

/** A type that is not installed is still drawn, so that its mistake has a place. */
export const typeNamed = (catalogue: Catalogue, type: string): NodeType =>
  catalogue.nodes.find((each) => each.type === type) ?? {
    type,
    title: type,
    group: "",
    help: "",
    inputs: [],
    outputs: [],
    settings: { type: "object" },
  };

export const spellOutput = (node: string, type: NodeType, output: string) =>
  output === type.outputs[0]?.name ? node : `${node}.${output}`;

/** The types that hold every word, those with it in their title first. */
export function search(catalogue: Catalogue, text: string): NodeType[] {
  const words = text.toLowerCase().split(/\s+/);
  const holds = (...texts: string[]) =>
    words.every((word) => texts.join(" ").toLowerCase().includes(word));
  const rank = ({ title }: NodeType) =>
    title.toLowerCase().startsWith(text.trim().toLowerCase()) ? 0 : holds(title) ? 1 : 2;
  return catalogue.nodes
    .filter(({ title, type, group, help }) => holds(title, type, group, help))
    .sort((a, b) => rank(a) - rank(b));
}

const COMMON = [
  "mqtt_in",
  "file_in",
  "filter",
  "compute",
  "window",
  "aggregate",
  "alarm",
  "notify_out",
  "mqtt_out",
  "file_out",
];

/** The catalogue's groups, after one with the few types that most flows are made of. */
export function groupsOf({ groups, nodes }: Catalogue): { title: string; members: NodeType[] }[] {
  return [
    {
      title: "Common",
      members: COMMON.flatMap((name) => nodes.filter(({ type }) => type === name)),
    },
    ...groups.map((title) => ({ title, members: nodes.filter(({ group }) => group === title) })),
  ].filter(({ members }) => members.length > 0);
}

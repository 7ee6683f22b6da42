/** Which wires can be drawn. The server's check has the last word; this spares a wrong one. */

import { type Catalogue, type InputPort, spellOutput, typeNamed } from "./catalogue";
import { connect } from "./edits";
import { type Flow, outputOf, sourceOf, upstreamOf, type Wire } from "./model";
import { carriedBy, type FlowReport, type Kind } from "./report";

export interface Drawing {
  flow: Flow;
  catalogue: Catalogue;
  report: FlowReport;
}

export const KIND_NAMES: Record<Kind, string> = {
  live: "live data",
  bounded: "bounded data",
  changing: "changing data",
  action: "a rule's actions",
};

export const typeOf = ({ flow, catalogue }: Drawing, node: string) =>
  typeNamed(catalogue, flow.nodes[node]?.type ?? "");

const portOf = (drawing: Drawing, { to, port }: Wire) =>
  typeOf(drawing, to).inputs.find(({ name }) => name === port);

export const outputsOf = (drawing: Drawing, node: string) =>
  typeOf(drawing, node).outputs.map(({ name }) => spellOutput(node, typeOf(drawing, node), name));

/** What a source gives. Before its node checks, a data port may yet give any kind of data. */
export function kindsFrom(drawing: Drawing, from: string): Kind[] {
  const { outputs } = typeOf(drawing, sourceOf(from));
  const output = outputs.find(({ name }) => name === outputOf(from)) ?? outputs[0];
  if (output?.gives === "action") return ["action"];
  const { kind } = carriedBy(drawing.report, from);
  return kind ? [kind] : ["live", "bounded", "changing"];
}

export const takes = (port: InputPort, kinds: Kind[]) =>
  kinds.some((kind) => port.accepts.includes(kind));

/** Why the wire cannot be drawn, or nothing if it can. */
export function refusal(drawing: Drawing, wire: Wire): string | undefined {
  if (upstreamOf(drawing.flow, sourceOf(wire.from)).has(wire.to))
    return "That wire would make a loop. Rows flow one way, from inputs to outputs.";
  const port = portOf(drawing, wire);
  const kinds = kindsFrom(drawing, wire.from);
  if (!port) return `\`${wire.to}\` takes no wire.`;
  if (takes(port, kinds)) return undefined;
  const given = kinds.length === 1 ? KIND_NAMES[kinds[0] as Kind] : "data";
  return `\`${wire.to}\` takes ${port.accepts.map((kind) => KIND_NAMES[kind]).join(" or ")}, and this wire carries ${given}.`;
}

export const withWire = (drawing: Drawing, wire: Wire): Flow =>
  connect(drawing.flow, wire, portOf(drawing, wire)?.many ?? false);

/** The first wire that can go from one of `sources` into `to`, by a free port if there is one. */
export function firstWire(drawing: Drawing, sources: string[], to: string): Wire | undefined {
  const ports = typeOf(drawing, to).inputs;
  const free = ports.filter(
    ({ name, many, required }) =>
      required && (many || !drawing.flow.nodes[to]?.inputs?.[name]?.length),
  );
  return [...free, ...ports]
    .flatMap(({ name }) => sources.map((from) => ({ from, to, port: name })))
    .find((wire) => !refusal(drawing, wire));
}

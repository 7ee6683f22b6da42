/** A flow as its file holds it. */

export type Settings = Record<string, unknown>;

export interface FlowNode {
  type: string;
  /** For each port, the wires into it: `node` for a first output, else `node.port`. */
  inputs?: Record<string, string[]>;
  settings?: Settings;
  note?: string;
}

export interface Point {
  x: number;
  y: number;
}

export interface Flow {
  version: number;
  nodes: Record<string, FlowNode>;
  positions: Record<string, Point>;
  note?: string;
}

export interface Wire {
  /** As `FlowNode.inputs` spells it. */
  from: string;
  to: string;
  port: string;
}

export const EMPTY_FLOW: Flow = { version: 1, nodes: {}, positions: {} };

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const sameName = (a: string, b: string) => a.toLowerCase() === b.toLowerCase();

export const sourceOf = (from: string) => from.split(".")[0] ?? "";

export const outputOf = (from: string): string | undefined => from.split(".")[1];

export const wireId = ({ from, to, port }: Wire) => `${from} → ${to}.${port}`;

export const wiresOf = (flow: Flow): Wire[] =>
  Object.entries(flow.nodes).flatMap(([to, { inputs = {} }]) =>
    Object.entries(inputs).flatMap(([port, sources]) =>
      sources.map((from) => ({ from, to, port })),
    ),
  );

/** The node and all that feeds it, nearest first. */
export function upstreamOf(flow: Flow, name: string): Set<string> {
  const found = new Set([name]);
  for (const each of found) {
    for (const from of Object.values(flow.nodes[each]?.inputs ?? {}).flat())
      found.add(sourceOf(from));
  }
  return found;
}

/** Reads a file or the clipboard. What is not shaped like a flow gives undefined. */
export function parseFlow(text: string): Flow | undefined {
  try {
    const written = JSON.parse(text);
    if (!isObject(written.nodes)) return undefined;
    const names = Object.keys(written.nodes);
    const nodes = names.map((name) => [name, parseNode(written.nodes[name], names)]);
    const positions = Object.entries<Point>(written.positions ?? {}).filter(
      ([, { x, y }]) => Number.isFinite(x) && Number.isFinite(y),
    );
    return {
      ...EMPTY_FLOW,
      ...written,
      nodes: Object.fromEntries(nodes),
      positions: Object.fromEntries(positions),
    };
  } catch {
    return undefined;
  }
}

/** Spells each wire's source as its node is spelt, so that the canvas can compare names exactly. */
function parseNode(node: FlowNode, names: string[]): FlowNode {
  if (typeof node.type !== "string" || !isObject(node.settings ?? {})) throw new TypeError();
  const respelt = (from: string) =>
    from.replace(/^[^.]*/, (source) => names.find((name) => sameName(name, source)) ?? source);
  const ports = Object.entries(node.inputs ?? {}).map(([port, sources]) => [
    port,
    [sources].flat().map(respelt),
  ]);
  return { ...node, inputs: Object.fromEntries(ports) };
}

/** Each edit returns a new flow, and leaves the old one for undo. */

import {
  EMPTY_FLOW,
  type Flow,
  type FlowNode,
  type Point,
  sameName,
  sourceOf,
  type Wire,
  wireId,
} from "./model";

const mapValues = <From, To>(
  record: Record<string, From>,
  change: (value: From, key: string) => To,
) => Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]));

const only = <Value>(record: Record<string, Value>, keep: (key: string) => boolean) =>
  Object.fromEntries(Object.entries(record).filter(([key]) => keep(key)));

/** Replaces the source of each wire, or removes the wire where `change` gives nothing. */
function rewire(flow: Flow, change: (wire: Wire) => string | undefined): Flow {
  const nodes = mapValues(flow.nodes, (node, to) => ({
    ...node,
    inputs: mapValues(node.inputs ?? {}, (sources, port) =>
      sources.flatMap((from) => change({ from, to, port }) ?? []),
    ),
  }));
  return { ...flow, nodes };
}

export function freeName(wanted: string, taken: string[]): string {
  const stem = wanted.replace(/_\d+$/, "");
  let name = wanted;
  for (let number = 2; taken.some((each) => sameName(each, name)); number++)
    name = `${stem}_${number}`;
  return name;
}

export function changeNode(flow: Flow, name: string, change: Partial<FlowNode>): Flow {
  return {
    ...flow,
    nodes: { ...flow.nodes, [name]: { ...(flow.nodes[name] as FlowNode), ...change } },
  };
}

export function move(flow: Flow, places: Record<string, Point>): Flow {
  const rounded = mapValues(places, ({ x, y }) => ({ x: Math.round(x), y: Math.round(y) }));
  return { ...flow, positions: { ...flow.positions, ...rounded } };
}

export const addNode = (flow: Flow, name: string, type: string, at: Point) =>
  move(changeNode(flow, name, { type }), { [name]: at });

/** A port that takes one wire gives up the one that it had. */
export function connect(flow: Flow, { from, to, port }: Wire, many: boolean): Flow {
  const inputs = flow.nodes[to]?.inputs ?? {};
  const kept = many ? (inputs[port] ?? []).filter((each) => each !== from) : [];
  return changeNode(flow, to, { inputs: { ...inputs, [port]: [...kept, from] } });
}

/** Removes nodes by their names, and wires by their ids. */
export function remove(flow: Flow, ids: string[]): Flow {
  const stays = (id: string) => !ids.includes(id);
  const rest = { ...flow, nodes: only(flow.nodes, stays), positions: only(flow.positions, stays) };
  return rewire(rest, (wire) =>
    stays(wireId(wire)) && stays(sourceOf(wire.from)) ? wire.from : undefined,
  );
}

export function rename(flow: Flow, names: Map<string, string>): Flow {
  const renamed = (name: string) => names.get(name) ?? name;
  const rekeyed = <Value>(record: Record<string, Value>) =>
    Object.fromEntries(Object.entries(record).map(([name, value]) => [renamed(name), value]));
  const moved = { ...flow, nodes: rekeyed(flow.nodes), positions: rekeyed(flow.positions) };
  return rewire(moved, ({ from }) => from.replace(/^[^.]*/, renamed));
}

/** Some nodes with the wires between them, as a flow of their own. */
export function excerpt(flow: Flow, names: string[]): Flow {
  const others = Object.keys(flow.nodes).filter((name) => !names.includes(name));
  return remove({ ...EMPTY_FLOW, nodes: flow.nodes, positions: flow.positions }, others);
}

/** Adds `part` under free names, with its top left corner at `corner`. */
export function paste(flow: Flow, part: Flow, corner: Point, taken: string[]) {
  const names = new Map<string, string>();
  for (const name of Object.keys(part.nodes))
    names.set(name, freeName(name, [...taken, ...names.values()]));
  const { nodes, positions } = rename(part, names);
  const left = Math.min(...Object.values(positions).map(({ x }) => x));
  const top = Math.min(...Object.values(positions).map(({ y }) => y));
  const places = mapValues(positions, ({ x, y }) => ({
    x: x - left + corner.x,
    y: y - top + corner.y,
  }));
  return {
    flow: move({ ...flow, nodes: { ...flow.nodes, ...nodes } }, places),
    names: [...names.values()],
  };
}

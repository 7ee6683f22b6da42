/** The flow as React Flow wants it, and React Flow's changes as edits. */

import type { Dimensions, Edge, EdgeChangeset, Node, NodeChangeset } from "@xyflow/react";
import { useRef, useState } from "react";
import { useEditing } from "./editing";
import { move } from "./edits";
import { outputOf, type Point, sourceOf, type Wire, wireId, wiresOf } from "./model";
import { typeOf } from "./wiring";

export type WireEdge = Edge<{ wire: Wire }, "wire">;

/** Gives the same object as last time for each that is equal, so that only changes are redrawn. */
function useUnchanged<Item>(items: Item[]): Item[] {
  const last = useRef({ items, byText: new Map<string, Item>() });
  const byText = new Map(
    items.map((item) => {
      const text = JSON.stringify(item);
      return [text, last.current.byText.get(text) ?? item];
    }),
  );
  const kept = [...byText.values()];
  const before = last.current.items;
  const same = kept.length === before.length && kept.every((item, index) => item === before[index]);
  last.current = { items: same ? before : kept, byText };
  return last.current.items;
}

export function useDiagram() {
  const editing = useEditing();
  const { flow, selected, select, change } = editing;
  const [sizes, setSizes] = useState<Record<string, Dimensions>>({});
  const [dragged, setDragged] = useState<Record<string, Point>>({});

  const nodes = useUnchanged(
    Object.keys(flow.nodes).map(
      (id): Node => ({
        id,
        type: "card",
        ariaLabel: id,
        position: dragged[id] ?? (flow.positions[id] as Point),
        measured: sizes[id],
        selected: selected.includes(id),
        data: { type: flow.nodes[id]?.type },
      }),
    ),
  );

  const edges = useUnchanged(
    wiresOf(flow).map(
      (wire): WireEdge => ({
        id: wireId(wire),
        type: "wire",
        ariaLabel: wireId(wire),
        source: sourceOf(wire.from),
        sourceHandle: outputOf(wire.from) ?? typeOf(editing, sourceOf(wire.from)).outputs[0]?.name,
        target: wire.to,
        targetHandle: wire.port,
        selected: selected.includes(wireId(wire)),
        data: { wire },
      }),
    ),
  );

  function applySelection(changes: { id: string; selected: boolean }[]) {
    if (changes.length === 0) return;
    const chosen = changes.filter((each) => each.selected).map(({ id }) => id);
    select((before) => [
      ...before.filter((id) => !changes.some((each) => each.id === id)),
      ...chosen,
    ]);
  }

  function onNodesChange(changes: NodeChangeset<Node>) {
    applySelection(changes.getByType("select"));
    const measured = changes.getByType("dimensions").map(({ id, dimensions }) => [id, dimensions]);
    if (measured.length) setSizes((before) => ({ ...before, ...Object.fromEntries(measured) }));
    const moves = changes.getByType("position");
    if (moves.length === 0) return;
    const places = Object.fromEntries(
      moves.flatMap(({ id, position }) => (position ? [[id, position]] : [])),
    );
    const dragging = moves.some((each) => each.dragging);
    setDragged(dragging ? places : {});
    if (!dragging) change(move(flow, places), `move ${Object.keys(places)}`);
  }

  const onEdgesChange = (changes: EdgeChangeset<WireEdge>) =>
    applySelection(changes.getByType("select"));

  return { nodes, edges, onNodesChange, onEdgesChange };
}

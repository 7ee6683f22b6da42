/** The flow as React Flow wants it, and React Flow's changes as edits. */

import type { Dimensions, Edge, EdgeChangeset, Node, NodeChangeset } from "@xyflow/react";
import { useMemo, useRef, useState } from "react";
import { useEditing } from "./editing";
import { move } from "./edits";
import { outputOf, type Point, sourceOf, type Wire, wireId, wiresOf } from "./model";
import { typeOf } from "./wiring";

export type WireEdge = Edge<{ wire: Wire }, "wire">;

const NO_DATA = {};

export function useDiagram() {
  const editing = useEditing();
  const { flow, selected, select, change } = editing;
  const [sizes, setSizes] = useState<Record<string, Dimensions>>({});
  const [dragged, setDragged] = useState<Record<string, Point>>({});
  const drawn = useRef(new Map<string, Node>());

  // A node that has not changed stays the same object, so that a drag redraws only what moves.
  const nodes = useMemo(() => {
    const all = Object.keys(flow.nodes).map((id): Node => {
      const now = {
        position: dragged[id] ?? (flow.positions[id] as Point),
        measured: sizes[id],
        selected: selected.includes(id),
      };
      const before = drawn.current.get(id);
      const same =
        before?.position === now.position &&
        before.measured === now.measured &&
        before.selected === now.selected;
      return same ? before : { id, type: "card", ariaLabel: id, data: NO_DATA, ...now };
    });
    drawn.current = new Map(all.map((node) => [node.id, node]));
    return all;
  }, [flow, dragged, sizes, selected]);

  const edges = useMemo(
    () =>
      wiresOf(editing.flow).map(
        (wire): WireEdge => ({
          id: wireId(wire),
          type: "wire",
          ariaLabel: wireId(wire),
          source: sourceOf(wire.from),
          sourceHandle:
            outputOf(wire.from) ?? typeOf(editing, sourceOf(wire.from)).outputs[0]?.name,
          target: wire.to,
          targetHandle: wire.port,
          selected: editing.selected.includes(wireId(wire)),
          data: { wire },
        }),
      ),
    [editing],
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

import { useReactFlow } from "@xyflow/react";
import { add } from "./adding";
import type { NodeType } from "./catalogue";
import { soleNode, useEditing } from "./editing";
import { NodeSearch } from "./NodeSearch";
import { freePlace, STEP } from "./placing";
import { outputsOf } from "./wiring";

export function Palette() {
  const editing = useEditing();
  const view = useReactFlow();

  function addAfterSelected(type: NodeType) {
    const { flow, catalogue } = editing;
    const before = type.inputs.length ? soleNode(editing) : undefined;
    const beside = before && flow.positions[before];
    const { left, top } = (document.querySelector(".canvas") as Element).getBoundingClientRect();
    const wanted = beside
      ? { x: beside.x + STEP.x, y: beside.y }
      : view.screenToFlowPosition({ x: left + 48, y: top + 96 });
    add(editing, type, freePlace(flow, catalogue, wanted), {
      after: before ? outputsOf(editing, before) : [],
    });
  }

  return (
    <section className="palette" aria-label="Palette">
      <NodeSearch catalogue={editing.catalogue} onChoose={addAfterSelected} />
    </section>
  );
}

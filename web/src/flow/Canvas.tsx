import {
  Background,
  type Connection,
  type FinalConnectionState,
  Panel,
  ReactFlow,
  useReactFlow,
} from "@xyflow/react";
import { MousePointerClick } from "lucide-react";
import { type DragEvent, useDeferredValue, useState } from "react";
import { Dialog } from "../ui/Dialog";
import { Empty } from "../ui/Empty";
import { toast } from "../ui/toasts";
import { add } from "./adding";
import { spellOutput, typeNamed } from "./catalogue";
import { EditingContext, useEditing } from "./editing";
import { type Point, type Wire, wireId, wiresOf } from "./model";
import { NodeCard } from "./NodeCard";
import { DRAGGED_TYPE, NodeSearch } from "./NodeSearch";
import { FITTING, NODE_WIDTH } from "./placing";
import { useDiagram, type WireEdge } from "./useDiagram";
import { useReveal } from "./useReveal";
import { Legend, WireLine } from "./WireLine";
import { firstWire, kindsFrom, refusal, takes, typeOf, withWire } from "./wiring";

const NODE_TYPES = { card: NodeCard };
const EDGE_TYPES = { wire: WireLine };
const GRID: [number, number] = [8, 8];
const ADDS_TO_SELECTION = ["Shift", "Control", "Meta"];

export function Canvas() {
  const editing = useEditing();
  const { flow, catalogue, change } = editing;

  const view = useReactFlow();
  const diagram = useDiagram();
  // What leaves the nodes in place may be drawn a moment late, so that typing stays quick.
  const late = useDeferredValue(editing);
  const drawn = diagram.nodes.every(({ id, data }) => late.flow.nodes[id]?.type === data.type)
    ? late
    : editing;
  const frame = useReveal();
  const [fitsAtFirst] = useState(diagram.nodes.length > 0);
  const [loose, setLoose] = useState<{ from: string; at: Point }>();

  const spell = (node: string, output?: string | null) =>
    spellOutput(node, typeOf(editing, node), output ?? "");
  const wireOf = ({ source, sourceHandle, target, targetHandle }: Connection | WireEdge): Wire => ({
    from: spell(source, sourceHandle),
    to: target,
    port: targetHandle ?? "",
  });

  function draw(wire: Wire) {
    const reason = refusal(editing, wire);
    if (reason) toast(reason, "warn");
    else change(withWire(editing, wire));
  }

  /** A wire that is let go on a node takes its first port that fits, and on nothing asks for one. */
  function onConnectEnd(
    event: MouseEvent | TouchEvent,
    { isValid, fromHandle, toHandle }: FinalConnectionState,
  ) {
    if (isValid || !fromHandle) return;
    const [output, input] =
      fromHandle.type === "source" ? [fromHandle, toHandle] : [toHandle, fromHandle];
    if (output?.type !== "source") return;
    const from = spell(output.nodeId, output.id);
    if (input?.type === "target") return draw({ from, to: input.nodeId, port: input.id ?? "" });
    const { clientX: x, clientY: y } =
      "changedTouches" in event ? (event.changedTouches[0] as Touch) : event;
    const under = document.elementFromPoint(x, y);
    const to = under?.closest<HTMLElement>(".react-flow__node")?.dataset.id;
    if (to === output.nodeId) return;
    if (to)
      draw(
        firstWire(editing, [from], to) ?? {
          from,
          to,
          port: typeOf(editing, to).inputs[0]?.name ?? "",
        },
      );
    else if (under?.closest(".react-flow"))
      setLoose({ from, at: view.screenToFlowPosition({ x, y: y - 24 }) });
  }

  function onDrop(event: DragEvent) {
    const type = event.dataTransfer.getData(DRAGGED_TYPE);
    if (!type) return;
    event.preventDefault();
    const at = view.screenToFlowPosition({
      x: event.clientX - (NODE_WIDTH / 2) * view.getZoom(),
      y: event.clientY - 24,
    });
    const id = (event.target as Element).closest<HTMLElement>("[data-id]")?.dataset.id;
    add(editing, typeNamed(catalogue, type), at, {
      within: wiresOf(flow).find((wire) => wireId(wire) === id),
    });
  }

  return (
    <div className="canvas" ref={frame}>
      <EditingContext value={drawn}>
        <ReactFlow
          {...diagram}
          nodeTypes={NODE_TYPES}
          edgeTypes={EDGE_TYPES}
          fitView={fitsAtFirst}
          fitViewOptions={FITTING}
          minZoom={0.1}
          maxZoom={1.5}
          elevateNodesOnSelect={false}
          snapToGrid
          snapGrid={GRID}
          connectionRadius={18}
          deleteKeyCode={null}
          multiSelectionKeyCode={ADDS_TO_SELECTION}
          isValidConnection={(connection) => !refusal(editing, wireOf(connection))}
          onConnect={(connection) => draw(wireOf(connection))}
          onConnectEnd={onConnectEnd}
          onDragOver={(event) => event.preventDefault()}
          onDrop={onDrop}
        >
          <Background gap={16} />
          <Panel position="bottom-left">
            <Legend help={catalogue.kinds} />
          </Panel>
        </ReactFlow>
      </EditingContext>
      {diagram.nodes.length === 0 && (
        <Empty icon={MousePointerClick} title="Drag an input here">
          Take one from the palette, such as an MQTT topic or a file. Then add what should happen to
          its rows, and draw a wire from one node to the next.
        </Empty>
      )}
      {loose && (
        <Dialog title={`After ${loose.from}`} width={380} onClose={() => setLoose(undefined)}>
          <NodeSearch
            catalogue={{
              ...catalogue,
              nodes: catalogue.nodes.filter(({ inputs }) =>
                inputs.some((port) => takes(port, kindsFrom(editing, loose.from))),
              ),
            }}
            onChoose={(type) => {
              add(editing, type, loose.at, { after: [loose.from] });
              setLoose(undefined);
            }}
          />
        </Dialog>
      )}
    </div>
  );
}

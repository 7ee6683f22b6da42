import {
  Background,
  type Edge,
  Handle,
  MarkerType,
  type Node,
  type NodeProps,
  Position,
  ReactFlow,
} from "@xyflow/react";
import { Network } from "lucide-react";
import { useMemo } from "react";
import { post } from "../api/client";
import { useLoaded } from "../api/useLoaded";
import { layOut } from "../flow/layout";
import { useCheck } from "../project/check";
import { draft } from "../project/documents";
import { go } from "../shell/route";
import { Badge } from "../ui/Badge";
import { Empty } from "../ui/Empty";

type Declared = {
  id: string;
  title: string;
  kind: string;
  lines: string[];
  file: string | null;
  line: number | null;
};

interface Picture {
  nodes: Declared[];
  edges: { source: string; target: string; label: string | null }[];
}

const SIZE = { width: 168, height: 48 };
const FITTING = { maxZoom: 1, padding: "16px" } as const;

function Box({ data: { title, kind, lines } }: NodeProps<Node<Declared>>) {
  const nature = useCheck(({ report }) =>
    kind === "output" ? undefined : report?.streams[title]?.nature,
  );
  return (
    <div className="graph-box" data-tone={nature ?? "neutral"} title={[title, ...lines].join("\n")}>
      <Handle type="target" position={Position.Top} />
      <h3 className="clipped">{title}</h3>
      <p className="clipped muted">{[kind, nature].filter(Boolean).join(" · ")}</p>
      <Handle type="source" position={Position.Bottom} />
    </div>
  );
}

const NODE_TYPES = { box: Box };

/** Top to bottom, since the room beside a text is tall. A link shows one word, and its box has the rest. */
function arrange({ nodes, edges }: Picture): { nodes: Node<Declared>[]; edges: Edge[] } {
  const places = layOut(
    nodes.map(({ id }) => id),
    edges,
    SIZE.height + 60,
    () => SIZE.width + 16,
  );
  return {
    nodes: nodes.map((data) => ({
      id: data.id,
      type: "box",
      data: {
        ...data,
        lines: [
          ...data.lines,
          ...edges.flatMap(({ target, label }) => (target === data.id && label) || []),
        ],
      },
      ...SIZE,
      position: { x: places[data.id]?.y ?? 0, y: places[data.id]?.x ?? 0 },
    })),
    edges: edges.map(({ source, target, label }, index) => ({
      id: String(index),
      source,
      target,
      label: label?.split(/[ ,]/)[0],
      markerEnd: { type: MarkerType.ArrowClosed },
    })),
  };
}

interface Props {
  path: string;
  whole: boolean;
  onSelect: (stream: string) => void;
}

/** The program as it last checked. A click goes to the line that declares a box. */
export function Graph({ path, whole, onSelect }: Props) {
  const round = useCheck((checked) => checked.round);
  const { data, error } = useLoaded(
    (signal) => post<Picture>("graph", { ...draft(), path: whole ? undefined : path }, signal),
    round,
    { after: 200 },
  );
  const drawn = useMemo(() => data && arrange(data), [data]);

  function follow({ title, file, line }: Declared) {
    onSelect(title);
    if (file === path && line) go(["build", file], { line: String(line) });
  }

  return (
    <aside className="graph" aria-label="Graph">
      {drawn?.nodes.length ? (
        <ReactFlow
          key={JSON.stringify(drawn.nodes.map(({ id, position }) => [id, position]))}
          {...drawn}
          nodeTypes={NODE_TYPES}
          fitView
          fitViewOptions={FITTING}
          minZoom={0.2}
          nodesDraggable={false}
          nodesConnectable={false}
          edgesFocusable={false}
          deleteKeyCode={null}
          defaultMarkerColor="var(--muted)"
          onNodeClick={(_, node) => follow(node.data)}
        >
          <Background gap={16} />
        </ReactFlow>
      ) : (
        (data || error) && (
          <Empty icon={Network} title="No graph yet">
            {error
              ? "It is drawn once the project has no mistakes."
              : "What you declare appears here, with what it reads."}
          </Empty>
        )
      )}
      {error && Boolean(drawn?.nodes.length) && (
        <Badge tone="warn">As it was before the mistakes</Badge>
      )}
    </aside>
  );
}

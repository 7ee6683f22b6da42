import {
  BaseEdge,
  EdgeLabelRenderer,
  type EdgeProps,
  getBezierPath,
  getSmoothStepPath,
} from "@xyflow/react";
import { useEditing } from "./editing";
import { carriedBy, type Kind } from "./report";
import type { WireEdge } from "./useDiagram";
import { KIND_NAMES } from "./wiring";

const NAMES_IN_BRIEF = 3;
const INTO_PORT = 6;
/** Most of a node lies under its ports. */
const BELOW_PORTS = 24;

/** Each kind has a stroke of its own as well as a colour. */
function Stroke({ kind, path }: { kind: Kind | null; path: string }) {
  return (
    <g className="wire" data-tone={kind ?? "neutral"}>
      <path d={path} />
      {kind === "changing" && <path d={path} className="core" />}
    </g>
  );
}

/** A wire that runs backwards goes round its nodes, where a curve would go under them. */
function routeOf(edge: EdgeProps<WireEdge>) {
  const ends = { ...edge, sourceX: edge.sourceX - INTO_PORT, targetX: edge.targetX + INTO_PORT };
  if (ends.targetX > ends.sourceX) return getBezierPath(ends);
  const centerY = (ends.sourceY + ends.targetY) / 2 + BELOW_PORTS;
  return getSmoothStepPath({ ...ends, centerY, borderRadius: 16 });
}

export function WireLine(edge: EdgeProps<WireEdge>) {
  const { report, select } = useEditing();
  const [path, x, y] = routeOf(edge);
  const { kind, columns } = carriedBy(report, edge.data?.wire.from ?? "");
  const more = (columns?.length ?? 0) - NAMES_IN_BRIEF;
  return (
    <>
      <BaseEdge path={path} />
      <Stroke kind={kind} path={path} />
      {kind && columns && (
        <EdgeLabelRenderer>
          <button
            type="button"
            tabIndex={-1}
            className={`wire-label nopan ${edge.selected ? "open" : ""}`}
            data-tone={kind}
            data-id={edge.id}
            style={{ transform: `translate(-50%, -50%) translate(${x}px, ${y}px)` }}
            onClick={() => select([edge.id])}
          >
            <strong>{KIND_NAMES[kind]}</strong>
            {columns.map(({ name, type }, index) => (
              <span
                key={name}
                className={more > 1 && index >= NAMES_IN_BRIEF ? "beyond" : undefined}
              >
                <span className="clipped">{name}</span> <span className="type">{type}</span>
              </span>
            ))}
            {more > 1 && <em>+{more} more</em>}
          </button>
        </EdgeLabelRenderer>
      )}
    </>
  );
}

export function Legend({ help }: { help: Record<Kind, string> }) {
  return (
    <ul className="legend plain row">
      {(Object.keys(KIND_NAMES) as Kind[]).map((kind) => (
        <li key={kind} className="row" title={help[kind]}>
          <svg width="26" height="8" aria-hidden="true">
            <Stroke kind={kind} path="M1 4H25" />
          </svg>
          {kind}
        </li>
      ))}
    </ul>
  );
}

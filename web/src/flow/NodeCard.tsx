import { Handle, type NodeProps, Position, useConnection } from "@xyflow/react";
import { CircleAlert, CircleDashed } from "lucide-react";
import { withHint } from "../api/shapes";
import { Prose } from "../ui/Prose";
import { Activity } from "./Activity";
import { type InputPort, type NodeType, type OutputPort, spellOutput } from "./catalogue";
import { useEditing } from "./editing";
import { iconOf } from "./icons";
import type { Settings } from "./model";
import { carriedBy, isUnfinished, mistakesOf } from "./report";
import { KIND_NAMES, refusal, typeOf } from "./wiring";

export function NodeCard({ id }: NodeProps) {
  const editing = useEditing();
  const node = editing.flow.nodes[id];
  if (!node) return null;
  const type = typeOf(editing, id);
  const Icon = iconOf(type);
  const [mistake, ...more] = mistakesOf(editing.report, id, type.settings);
  const wrong = mistake && !isUnfinished(mistake);
  const named = type.inputs.length > 1 || type.outputs.length > 1;
  const inputs = type.inputs.map((port) => <Input key={port.name} node={id} port={port} />);
  const outputs = type.outputs.map((port) => <Output key={port.name} node={id} port={port} />);
  const summary = summaryOf(type, node.settings ?? {});
  return (
    <div className={`node-card ${wrong ? "wrong" : ""}`} title={node.note}>
      <header className="row">
        <span className="node-icon" data-tone={editing.report.nodes[id]?.kind ?? "neutral"}>
          <Icon />
        </span>
        <div className="grow">
          <h3 className="clipped">{id}</h3>
          <p className="clipped muted">{type.title}</p>
        </div>
        {!named && (
          <div className="bare-ports">
            {inputs}
            {outputs}
          </div>
        )}
      </header>
      {summary && (
        <p className="summary clipped" title={summary}>
          {summary}
        </p>
      )}
      {named && (
        <div className="ports">
          <div>{inputs}</div>
          <div>{outputs}</div>
        </div>
      )}
      {mistake && (
        <div className="node-mistake" data-tone={wrong ? "bad" : "warn"}>
          {wrong ? <CircleAlert /> : <CircleDashed />}
          <p>
            <Prose text={wrong ? withHint(mistake) : mistake.message} />
            {more.length > 0 && <span className="muted"> (+{more.length})</span>}
          </p>
        </div>
      )}
      <Activity node={id} />
    </div>
  );
}

function Input({ node, port }: { node: string; port: InputPort }) {
  const editing = useEditing();
  const held = useConnection(({ fromHandle }) =>
    fromHandle?.type === "source" ? fromHandle : null,
  );
  const from = held && spellOutput(held.nodeId, typeOf(editing, held.nodeId), held.id ?? "");
  const answer =
    from && (refusal(editing, { from, to: node, port: port.name }) ? "refuses" : "welcomes");
  const [wired] = editing.flow.nodes[node]?.inputs?.[port.name] ?? [];
  const kind = wired && carriedBy(editing.report, wired).kind;
  const help = `${port.help} Takes ${port.accepts.map((each) => KIND_NAMES[each]).join(" or ")}.`;
  return (
    <div className={`port in ${port.required || wired ? "" : "optional"}`} title={help.trim()}>
      <Handle
        id={port.name}
        type="target"
        position={Position.Left}
        className={answer || undefined}
        data-tone={kind || "neutral"}
      />
      <span>{port.name}</span>
    </div>
  );
}

function Output({ node, port }: { node: string; port: OutputPort }) {
  const { report } = useEditing();
  const kind = port.gives === "action" ? "action" : report.nodes[node]?.outputs[port.name]?.kind;
  return (
    <div className="port out" title={port.help}>
      <span>{port.name}</span>
      <Handle
        id={port.name}
        type="source"
        position={Position.Right}
        data-tone={kind ?? "neutral"}
      />
    </div>
  );
}

function inBrief(value: unknown): string {
  if (Array.isArray(value))
    return value.map((item) => inBrief(item?.value ?? item?.name ?? item)).join(", ");
  return typeof value === "object" ? "" : String(value ?? "");
}

/** The setting that says most: the first that is required and set, or else the first that is set. */
function summaryOf({ settings: { required = [], properties = {} } }: NodeType, settings: Settings) {
  const plain = Object.keys(properties).filter(
    (key) => !properties[key]?.["x-advanced"] && properties[key]?.["x-widget"] !== "secret",
  );
  const text = [...required, ...plain].map((key) => inBrief(settings[key])).find(Boolean);
  // Of an address, the topic or the path says more than the host.
  return text?.replace(/^[\w.+:-]+:\/\/([^/]*@)?([^/]*\/(?=.))?/, "");
}

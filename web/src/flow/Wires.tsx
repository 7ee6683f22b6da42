import { Chips } from "../forms/Chips";
import { useEditing } from "./editing";
import { changeNode } from "./edits";
import { outputsOf, refusal, typeOf } from "./wiring";

/** A node's wires as lists, for the keyboard and for nodes that are far apart. */
export function Wires({ node }: { node: string }) {
  const editing = useEditing();
  const { flow, change } = editing;
  const inputs = flow.nodes[node]?.inputs ?? {};
  const known = typeOf(editing, node).inputs;
  // A file may wire a port that there is not. Listing it lets the wire be removed.
  const strays = Object.keys(inputs).filter(
    (name) => inputs[name]?.length && !known.some((port) => port.name === name),
  );
  const ports = [...known, ...strays.map((name) => ({ name, many: true, help: "" }))];
  const sources = Object.keys(flow.nodes).flatMap((name) => outputsOf(editing, name));
  if (ports.length === 0) return null;
  return (
    <fieldset className="field">
      <legend>Wired from</legend>
      {ports.map(({ name, many, help }) => (
        <div key={name} className="row" title={help}>
          {ports.length > 1 && <span className="port-name muted small">{name}</span>}
          <Chips
            label={`Wire into ${name}`}
            invitation="Add a wire…"
            chosen={inputs[name] ?? []}
            options={sources.filter((from) => !refusal(editing, { from, to: node, port: name }))}
            onChange={(chosen) =>
              change(
                changeNode(flow, node, {
                  inputs: { ...inputs, [name]: many ? chosen : chosen.slice(-1) },
                }),
              )
            }
          />
        </div>
      ))}
    </fieldset>
  );
}

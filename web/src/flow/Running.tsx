import { get } from "../api/client";
import type { RowTable } from "../api/shapes";
import { EVERY_SECOND, useLoaded } from "../api/useLoaded";
import { Failure } from "../ui/Mistakes";
import { Rows } from "../ui/Rows";
import { useEditing } from "./editing";
import { outputOf, sourceOf } from "./model";
import { type Drawing, typeOf } from "./wiring";

const SHOWN = 30;

/** The stream that has a node's rows. In a built-in one, they are those with its name in `column`. */
function whereToLook(
  drawing: Drawing,
  node: string,
): { stream: string; column?: string; name?: string } {
  const { type, outputs } = typeOf(drawing, node);
  if (type === "alarm") return { stream: "alarms", column: "alarm", name: node };
  if (outputs[0]?.gives === "action") return { stream: "actions", column: "rule", name: node };
  const [from] = Object.values(drawing.flow.nodes[node]?.inputs ?? {}).flat();
  if (outputs.length > 0 || !from) return { stream: node };
  const acts = drawing.report.nodes[node]?.kind === "action";
  if (acts) return { stream: "actions", column: "rule", name: sourceOf(from) };
  return outputOf(from) ? whereToLook(drawing, sourceOf(from)) : { stream: from };
}

/** A deployed node's last rows, newest first. */
export function Running({ node }: { node: string }) {
  const { stream, column, name } = whereToLook(useEditing(), node);
  const address = `streams/${encodeURIComponent(stream)}/rows?limit=${column ? 200 : SHOWN}`;
  const { data, error } = useLoaded(
    (signal) => get<RowTable>(address, signal),
    address,
    EVERY_SECOND,
  );
  if (error) return <Failure error={error} />;
  const rows = data?.rows.filter((row) => !column || row[column] === name) ?? [];
  if (!data || rows.length === 0) return <p className="muted">Waiting for a row from {node}…</p>;
  return <Rows columns={data.columns} rows={rows.slice(-SHOWN).reverse()} />;
}

import { get } from "../api/client";
import type { RowTable } from "../api/shapes";
import { useLoaded } from "../api/useLoaded";
import { Failure } from "../ui/Mistakes";
import { Rows } from "../ui/Rows";

/** A running stream's last rows, newest first. */
export function Latest({ stream }: { stream: string }) {
  const address = `streams/${encodeURIComponent(stream)}/rows?limit=30`;
  const { data, error } = useLoaded((signal) => get<RowTable>(address, signal), address, {
    every: 1000,
  });
  if (error) return <Failure error={error} />;
  if (!data?.rows.length) return <p className="muted">Waiting for a row from {stream}…</p>;
  return <Rows columns={data.columns} rows={data.rows.toReversed()} />;
}

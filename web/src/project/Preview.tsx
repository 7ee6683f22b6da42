import { RefreshCw } from "lucide-react";
import { post } from "../api/client";
import type { RowTable } from "../api/shapes";
import { useLoaded } from "../api/useLoaded";
import { Button } from "../ui/Button";
import { counted } from "../ui/format";
import { Failure } from "../ui/Mistakes";
import { Prose } from "../ui/Prose";
import { Rows } from "../ui/Rows";
import { draft } from "./documents";

/** What a stream would give as the files now stand. It is asked for again when `basis` changes. */
export function Preview({ stream, basis }: { stream: string; basis?: unknown }) {
  const { data, error, loading, reload } = useLoaded(
    (signal) => post<RowTable>("preview", { ...draft(), stream }, signal),
    [stream, basis],
    { after: 300 },
  );
  const shown = error ? undefined : data;
  return (
    <>
      <div className="preview-bar row small">
        <strong>{stream}</strong>
        <span className="grow muted clipped">
          {shown && (
            <Prose
              text={[
                `${shown.truncated ? "the first " : ""}${counted(shown.rows.length, "row")}`,
                ...shown.notes,
              ].join(" · ")}
            />
          )}
        </span>
        <Button look="quiet" icon={RefreshCw} busy={loading} onClick={reload}>
          Refresh
        </Button>
      </div>
      <Failure error={error} />
      {shown && <Rows columns={shown.columns} rows={shown.rows} />}
    </>
  );
}

import { ApiError } from "../api/client";
import type { Diagnostic } from "../api/shapes";
import { Notice } from "./Notice";
import { Prose } from "./Prose";

export function Mistake({ diagnostic }: { diagnostic: Pick<Diagnostic, "message" | "hint"> }) {
  return (
    <>
      <p>
        <Prose text={diagnostic.message} />
      </p>
      {diagnostic.hint && (
        <p className="muted">
          <Prose text={diagnostic.hint} />
        </p>
      )}
    </>
  );
}

export const placeOf = ({ file, node, line }: Diagnostic) =>
  node ? `${file} › ${node}` : [file, line].filter(Boolean).join(":");

export function Mistakes({ diagnostics }: { diagnostics: Diagnostic[] }) {
  return diagnostics.map((diagnostic) => (
    <Notice key={JSON.stringify(diagnostic)} tone="bad">
      {diagnostic.file && <p className="mono muted">{placeOf(diagnostic)}</p>}
      <Mistake diagnostic={diagnostic} />
    </Notice>
  ));
}

/** Why a request failed, if it did. */
export function Failure({ error }: { error?: Error }) {
  if (!error) return null;
  if (error instanceof ApiError && error.diagnostics.length)
    return <Mistakes diagnostics={error.diagnostics} />;
  return (
    <Notice tone="bad">
      <Prose text={error.message} />
    </Notice>
  );
}

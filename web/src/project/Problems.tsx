import { CircleAlert } from "lucide-react";
import type { Diagnostic } from "../api/shapes";
import { href } from "../shell/route";
import { Mistake, placeOf } from "../ui/Mistakes";

function linkTo({ file, node, line }: Diagnostic) {
  if (!file) return href(["build"]);
  return href(["build", file], node ? { node } : { line: String(line ?? 1) });
}

/** Mistakes, each of which leads to its node or line. */
export function Problems({
  diagnostics,
  onFollow,
}: {
  diagnostics: Diagnostic[];
  onFollow?: () => void;
}) {
  return (
    <ul className="plain problems">
      {diagnostics.map((diagnostic) => (
        <li key={JSON.stringify(diagnostic)}>
          <a href={linkTo(diagnostic)} onClick={onFollow}>
            <CircleAlert />
            <div className="grow">
              <Mistake diagnostic={diagnostic} />
            </div>
            <span className="muted small">{placeOf(diagnostic)}</span>
          </a>
        </li>
      ))}
    </ul>
  );
}

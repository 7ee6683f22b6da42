import { isUnfinished } from "../flow/report";
import { Mistake } from "../ui/Mistakes";
import { mistakesUnder, useForm } from "./context";
import type { Path } from "./schema";

/** The mistakes at a path, and within it unless its parts show their own. */
export function FieldMistakes({ path, shallow }: { path: Path; shallow?: boolean }) {
  const mistakes = mistakesUnder(useForm().mistakes, path).filter(
    ({ field }) => !shallow || field?.length === path.length,
  );
  return mistakes.map((mistake) => (
    <div
      key={`${mistake.field} ${mistake.message}`}
      className="field-mistake"
      data-tone={isUnfinished(mistake) ? "warn" : "bad"}
    >
      <Mistake diagnostic={mistake} />
    </div>
  ));
}

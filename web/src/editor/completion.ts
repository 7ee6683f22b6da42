import type { Completion, CompletionContext, CompletionSource } from "@codemirror/autocomplete";
import { post } from "../api/client";
import { draft } from "../project/documents";

interface Offer {
  start: number;
  options: { label: string; kind: string; detail: string | null }[];
}

const WORD = /^[\p{L}\p{N}_]*$/u;

const optionsOf = ({ options }: Offer): Completion[] =>
  options.map(({ label, kind, detail }) => ({
    label,
    type: kind,
    detail: detail ?? undefined,
    boost: kind === "column" ? 2 : kind === "function" ? -1 : 0,
  }));

const isWanted = (context: CompletionContext) =>
  context.explicit || context.matchBefore(/[\p{L}_][\p{L}\p{N}_]*\.?/u) !== null;

/** Asks the server what fits at the cursor of a file. */
export const inFile =
  (path: string): CompletionSource =>
  async (context) => {
    if (!isWanted(context)) return null;
    const files = { ...draft().files, [path]: context.state.doc.toString() };
    const offer = await post<Offer>("complete", { files, path, offset: context.pos }).catch(
      () => null,
    );
    return offer && { from: offer.start, options: optionsOf(offer), validFor: WORD };
  };

let functions: Completion[] | undefined;

async function loadFunctions(): Promise<Completion[]> {
  const [path, text] = ["expression.sql", "SELECT "];
  const offer = await post<Offer>("complete", {
    files: { [path]: text },
    path,
    offset: text.length,
  });
  functions = optionsOf(offer).filter(({ type }) => type === "function");
  return functions;
}

/** For an expression that stands alone, as in a node's form. */
export const functionsAnd =
  (columns: Completion[]): CompletionSource =>
  async (context) => {
    if (!isWanted(context) || context.matchBefore(/^[^']*('[^']*'[^']*)*'[^']*/)) return null;
    const options = [...columns, ...(functions ?? (await loadFunctions().catch(() => [])))];
    return {
      from: context.matchBefore(/[\p{L}\p{N}_]*/u)?.from ?? context.pos,
      options,
      validFor: WORD,
    };
  };

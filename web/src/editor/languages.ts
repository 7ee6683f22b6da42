import { HighlightStyle, StreamLanguage, syntaxHighlighting } from "@codemirror/language";
import { python } from "@codemirror/legacy-modes/mode/python";
import { toml } from "@codemirror/legacy-modes/mode/toml";
import { tags } from "@lezer/highlight";

const words = (text: string) => text.trim().split(/\s+/);

const EXPRESSION =
  words(`and as between case cast distinct else end false filter in interval is like not null
  or over then true when`);
const SQL =
  words(`after all asc binding by collapse create cross define desc descriptor dynamic evaluate except
  extended finite for from full function group having infinite inner interface intersect into join key left limit
  match match_recognize measures of on one order outer partition pattern patterns per primary range relation right
  row rows select service sink skip stream streaming sync system_time table union unnest using virtual watermark
  where window with within`);
const DESIGN =
  words(`acknowledged action after alarm always at attribute by clear component context controller
  cooldown device do during enumeration every execute extends for from get grouped indexed latest map maybe no on
  param per periodic policy provided publish reduce repeat required silent source stream structure template
  unacknowledged until where window with`);
const TYPES = new Set(
  words(`array bigint blob boolean decimal double float int integer real string struct
  timestamp varchar`),
);

/** Colours words by their spelling alone. What a text means is the server's to say. */
function spelling(keywords: string[], comment: string) {
  const known = new Set([...EXPRESSION, ...keywords]);
  return StreamLanguage.define<{ inComment: boolean }>({
    languageData: { commentTokens: { line: comment } },
    startState: () => ({ inComment: false }),
    token(stream, state) {
      if (state.inComment || stream.match("/*")) {
        state.inComment = !stream.match(/.*?\*\//);
        if (state.inComment) stream.skipToEnd();
        return "comment";
      }
      if (stream.match(comment)) {
        stream.skipToEnd();
        return "comment";
      }
      if (stream.match(/'([^']|'')*'?|"[^"]*"?/)) return "string";
      if (stream.match(/\d+(\.\d+)?/)) return "number";
      if (!stream.match(/[\p{L}_][\p{L}\p{N}_]*/u)) {
        stream.next();
        return null;
      }
      const word = stream.current().toLowerCase();
      if (known.has(word)) return "keyword";
      return TYPES.has(word) ? "typeName" : stream.peek() === "(" ? "propertyName" : null;
    },
  });
}

export const LANGUAGES = {
  sql: spelling(SQL, "--"),
  design: spelling(DESIGN, "//"),
  python: StreamLanguage.define(python),
  settings: StreamLanguage.define(toml),
  flow: [],
  data: [],
};

export const highlighting = syntaxHighlighting(
  HighlightStyle.define([
    { tag: tags.keyword, color: "var(--series-3)" },
    { tag: tags.string, color: "var(--good)" },
    { tag: [tags.number, tags.bool], color: "var(--series-2)" },
    { tag: [tags.typeName, tags.atom], color: "var(--accent)" },
    { tag: tags.propertyName, color: "var(--series-6)" },
    { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
  ]),
);

/** Simple conditions as clauses that can be chosen from lists, and as the SQL that is stored. */

import type { Column } from "../api/shapes";
import { sameName } from "../flow/model";

export interface Clause {
  column: string;
  test: string;
  value: string;
}

export interface Condition {
  clauses: Clause[];
  joint: "AND" | "OR";
}

export const COMPARISONS: Record<string, string> = {
  ">": "is above",
  ">=": "is at least",
  "<": "is below",
  "<=": "is at most",
  "=": "is",
  "<>": "is not",
};
export const PRESENCE: Record<string, string> = {
  "IS NULL": "is missing",
  "IS NOT NULL": "is present",
};
export const TRENDS: Record<string, string> = {
  "> PREV": "rises",
  "< PREV": "falls",
  "<> PREV": "changes",
};

const NAME = String.raw`[\p{L}_][\p{L}\p{N}_]*|"(?:[^"]|"")+"`;
const CLAUSE = new RegExp(
  String.raw`\s*(${NAME})\s*(?:(IS (?:NOT )?NULL)|(>|<>|<) PREV\(\1\)|(>=|<=|<>|=|>|<)\s*('(?:[^']|'')*'|[-+]?[\w.]+))\s*(?:\b(AND|OR)\b|$)`,
  "giuy",
);
const RESERVED =
  /^(all|and|as|between|by|case|cast|distinct|else|end|false|from|group|having|in|interval|is|join|like|limit|not|null|on|or|order|select|table|then|true|union|when|where|with)$/i;

export const quoted = (name: string) =>
  /^[a-z_]\w*$/i.test(name) && !RESERVED.test(name) ? name : `"${name.replaceAll('"', '""')}"`;

const unquoted = (text: string, mark: string) =>
  text.startsWith(mark) ? text.slice(1, -1).replaceAll(mark + mark, mark) : text;

export const typeOf = (columns: Column[], name: string) =>
  columns.find((each) => sameName(each.name, name))?.type;

/** Gives undefined for whatever the clauses would not write back with the same meaning. */
export function readCondition(text: string, columns: Column[]): Condition | undefined {
  const matches = [...text.matchAll(CLAUSE)];
  const joints = new Set(matches.flatMap((match) => match[6]?.toUpperCase() ?? []));
  if (matches.map(([whole]) => whole).join("") !== text || joints.size > 1 || matches.at(-1)?.[6])
    return undefined;
  const clauses: Clause[] = [];
  for (const [, name = "", presence, trend, comparison = "", value = ""] of matches) {
    const column = unquoted(name, '"');
    if (
      value === "''" ||
      (value && value.startsWith("'") !== (typeOf(columns, column) === "STRING"))
    )
      return undefined;
    clauses.push({
      column,
      test: presence?.toUpperCase() ?? (trend ? `${trend} PREV` : comparison),
      value: unquoted(value, "'"),
    });
  }
  return { clauses, joint: joints.has("OR") ? "OR" : "AND" };
}

/** A lone clause without its value is no condition yet. Among others it is written, so that it cannot be overlooked. */
export function writeCondition({ clauses, joint }: Condition, columns: Column[]): string {
  const [first] = clauses;
  if (first && clauses.length === 1 && first.test in COMPARISONS && !first.value) return "";
  const write = ({ column, test, value }: Clause) => {
    if (test in PRESENCE) return `${quoted(column)} ${test}`;
    if (test in TRENDS) return `${quoted(column)} ${test}(${quoted(column)})`;
    const literal =
      value && typeOf(columns, column) === "STRING"
        ? `'${value.replaceAll("'", "''")}'`
        : value.trim();
    return `${quoted(column)} ${test} ${literal}`;
  };
  return clauses.map(write).join(` ${joint} `);
}

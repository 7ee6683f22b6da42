/** What the server's answers have in common. /openapi.json describes them all. */

export interface Column {
  name: string;
  type: string;
}

export const isNumeric = (type: string) => /^((BIG)?INT$|DOUBLE$|DECIMAL)/.test(type);

export type Row = Record<string, unknown>;

export interface RowTable {
  columns: Column[];
  rows: Row[];
  truncated: boolean;
  notes: string[];
}

export type Nature = "bounded" | "live" | "changing";

export interface Diagnostic {
  code: string;
  message: string;
  hint: string | null;
  file: string | null;
  line: number | null;
  column: number | null;
  start: number | null;
  end: number | null;
  node: string | null;
  setting: string | null;
}

/** Unsaved contents by path, which the server lays over the saved files. */
export interface Draft {
  files?: Record<string, string | object | null>;
}

export const withHint = ({ message, hint }: Pick<Diagnostic, "message" | "hint">) =>
  hint ? `${message}; ${hint}` : message;

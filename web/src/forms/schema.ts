/** The JSON Schema of a node's settings, with the hints that choose its controls. */

export interface Schema {
  type?: "string" | "integer" | "number" | "boolean" | "array" | "object";
  title?: string;
  description?: string;
  default?: unknown;
  examples?: unknown[];
  enum?: (string | number)[];
  items?: Schema;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  required?: string[];
  "x-advanced"?: boolean;
  "x-policy"?: "extent" | "evolution" | "evaluation";
  "x-port"?: string;
  "x-types"?: "number" | "timestamp";
  "x-when"?: Record<string, unknown[]>;
  "x-widget"?: string;
}

export type Path = (string | number)[];

export interface ControlProps {
  schema: Schema;
  label: string;
  path: Path;
  value: unknown;
  /** Undefined unsets the setting. */
  onChange: (value: unknown) => void;
}

export const isSet = (value: unknown) =>
  value != null && value !== "" && (typeof value !== "object" || Object.keys(value).length > 0);

export const asText = (value: unknown) =>
  value == null ? "" : typeof value === "object" ? JSON.stringify(value) : String(value);

/** A file that was written by hand may give one item for a list. */
export const asList = <Item>(value: unknown) => (value == null ? [] : [value].flat()) as Item[];

/** What holds while nothing is typed, or else an example, which must not pass for a value. */
export function placeholderOf(schema: Schema): string {
  if (isSet(schema.default)) return asText(schema.default);
  return schema.examples?.length ? `e.g. ${asText(schema.examples[0])}` : "";
}

export function withEntry(record: Record<string, unknown>, key: string, value: unknown) {
  const { [key]: _, ...others } = record;
  return isSet(value) ? { ...record, [key]: value } : others;
}

/** JSON where it is JSON, and otherwise the text itself. */
export function jsonOrText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

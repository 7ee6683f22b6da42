import { useMemo } from "react";
import { quoted } from "../builders/conditions";
import { Code } from "../editor/Code";
import { functionsAnd } from "../editor/completion";
import { mistakesUnder, useForm } from "./context";
import { asText, type ControlProps, placeholderOf } from "./schema";

/** SQL, completed with the columns that come in. */
export function ExpressionInput({ schema, label, path, value, onChange }: ControlProps) {
  const { columnsOf, mistakes } = useForm();
  const columns = columnsOf(schema["x-port"]).map(({ name, type }) => ({
    label: name,
    apply: quoted(name),
    detail: type,
    type: "column",
    boost: 50,
  }));
  const place = JSON.stringify(path);
  const marks = useMemo(
    () =>
      mistakesUnder(mistakes, JSON.parse(place)).flatMap(({ range, message }) =>
        range ? [{ from: range[0], to: range[1], message }] : [],
      ),
    [mistakes, place],
  );
  return (
    <Code
      shape={schema["x-widget"] === "sql" ? "box" : "line"}
      language="sql"
      label={label}
      placeholder={placeholderOf(schema)}
      text={asText(value)}
      onChange={onChange}
      marks={marks}
      complete={functionsAnd(columns)}
    />
  );
}

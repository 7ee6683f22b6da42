/** Controls that offer what the check found: columns, streams, devices. */

import type { Column } from "../api/shapes";
import { sameName } from "../flow/model";
import { Chips } from "./Chips";
import { useForm } from "./context";
import { Choice, Suggesting } from "./plain";
import { asList, asText, type ControlProps, isNumeric, placeholderOf, type Schema } from "./schema";

function useColumnNames(schema: Schema): string[] {
  const fits = ({ type }: Column) =>
    schema["x-types"] === "number"
      ? isNumeric(type)
      : schema["x-types"] !== "timestamp" || type === "TIMESTAMP";
  return useForm()
    .columnsOf(schema["x-port"])
    .filter(fits)
    .map(({ name }) => name);
}

/** Until the columns are known, a name can be typed. */
export function ColumnPicker(props: ControlProps) {
  const { schema, label, value, onChange } = props;
  const names = useColumnNames(schema);
  return (
    <Suggesting
      aria-label={label}
      value={asText(value)}
      onText={onChange}
      placeholder={names.length ? "Choose a column" : placeholderOf(schema)}
      suggestions={names}
    />
  );
}

export function ColumnsPicker({ schema, label, value, onChange }: ControlProps) {
  const names = useColumnNames(schema);
  const invitation = names.length ? "Add a column…" : "No columns come in yet";
  return (
    <Chips
      label={label}
      invitation={invitation}
      chosen={asList(value).map(asText)}
      options={names}
      onChange={onChange}
    />
  );
}

export function NamePicker(props: ControlProps) {
  const { report, settings } = useForm();
  const device = report.devices.find(({ name }) => sameName(name, asText(settings.device)));
  const known: Record<string, { name: string }[] | undefined> = {
    stream: report.streams,
    device: report.devices,
    method: device?.actions,
    "rule-template": report.templates,
  };
  const names = known[props.schema["x-widget"] ?? ""]?.map(({ name }) => name) ?? [];
  const template =
    props.schema["x-widget"] === "rule-template" &&
    report.templates.find(({ name }) => name === props.value);
  return (
    <>
      <Choice {...props} schema={{ enum: names }} />
      {template && <p className="help">{template.help}</p>}
    </>
  );
}

/** Controls that offer what the check found: columns, streams, devices. */

import { useState } from "react";
import type { Column } from "../api/shapes";
import { isNumeric } from "../api/shapes";
import { sameName } from "../flow/model";
import { Prose } from "../ui/Prose";
import { Chips } from "./Chips";
import { useForm } from "./context";
import { Choice, TextInput } from "./plain";
import { asList, asText, type ControlProps, type Schema } from "./schema";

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

const OTHER = "\n";

/** A list of the likely answers. Any other can be typed. */
function PickOrType({ options, ...props }: ControlProps & { options: string[] }) {
  const { label, value, onChange } = props;
  const [typing, setTyping] = useState(false);
  if (typing || options.length === 0) {
    return (
      <div className="stack" onFocusCapture={() => setTyping(true)}>
        <TextInput {...props} />
      </div>
    );
  }
  return (
    <select
      aria-label={label}
      value={asText(value)}
      onChange={({ target }) => (target.value === OTHER ? setTyping(true) : onChange(target.value))}
    >
      {[...new Set(["", ...options, asText(value)])].map((option) => (
        <option key={option} value={option}>
          {option || "—"}
        </option>
      ))}
      <option value={OTHER}>another…</option>
    </select>
  );
}

export const ColumnPicker = (props: ControlProps) => (
  <PickOrType {...props} options={useColumnNames(props.schema)} />
);

export const TypePicker = (props: ControlProps) => (
  <PickOrType {...props} options={props.schema.examples?.map(asText) ?? []} />
);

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

interface Named {
  name: string;
  help?: string;
  parameters?: Column[];
}

export function NamePicker(props: ControlProps) {
  const { report, settings } = useForm();
  const device = report.devices.find(({ name }) => sameName(name, asText(settings.device)));
  const known: Record<string, Named[] | undefined> = {
    stream: report.streams,
    device: report.devices,
    method: device?.actions,
    "rule-template": report.templates,
  };
  const options = known[props.schema["x-widget"] ?? ""] ?? [];
  const { help, parameters = [] } =
    options.find(({ name }) => sameName(name, asText(props.value))) ?? {};
  return (
    <>
      <Choice {...props} schema={{ enum: options.map(({ name }) => name) }} />
      {help && (
        <p className="help">
          <Prose text={help} />
        </p>
      )}
      {parameters.length > 0 && (
        <p className="help">
          <Prose text={`It takes ${parameters.map(({ name }) => `\`${name}\``).join(", ")}.`} />
        </p>
      )}
    </>
  );
}

import { useState } from "react";
import { Prose } from "../ui/Prose";
import { Control, hasParts } from "./Control";
import { mistakesUnder, useForm } from "./context";
import { FieldMistakes } from "./FieldMistakes";
import { isSet, type Path, type Schema, withEntry } from "./schema";

interface Props {
  schema: Schema;
  path: Path;
  value: Record<string, unknown>;
  onChange: (value: Record<string, unknown>, gesture: string) => void;
}

const UNKNOWN: Schema = { description: "Empty this to remove it." };

/** A form for an object. A setting that the schema lacks is shown too, so that it can be removed. */
export function Fields({
  schema: { properties = {}, required = [] },
  path,
  value,
  onChange,
}: Props) {
  const { mistakes } = useForm();
  const [opened, setOpened] = useState(false);
  const applies = (key: string) =>
    Object.entries(properties[key]?.["x-when"] ?? {}).every(([sibling, allowed]) =>
      allowed.includes(value[sibling] ?? properties[sibling]?.default),
    );
  const keys = Object.keys({ ...properties, ...value }).filter(applies);
  const advanced = keys.filter((key) => properties[key]?.["x-advanced"]);
  const changed = advanced.filter((key) => isSet(value[key])).length;
  const faulty = advanced.some((key) => mistakesUnder(mistakes, [...path, key]).length > 0);

  const field = (key: string) => {
    const schema = properties[key] ?? UNKNOWN;
    const label = schema.title ?? key;
    const control = (
      <Control
        schema={schema}
        label={label}
        path={[...path, key]}
        value={value[key]}
        onChange={(given) => onChange(withEntry(value, key, given), key)}
      />
    );
    return (
      <fieldset key={key} className="field">
        {schema.type !== "boolean" && (
          <legend>
            {label}
            {required.includes(key) && (
              <span className="needed" title="Required">
                {" "}
                *
              </span>
            )}
            {schema["x-policy"] && <span className="needed"> · its {schema["x-policy"]}</span>}
          </legend>
        )}
        {control}
        <FieldMistakes path={[...path, key]} shallow={hasParts(schema)} />
        {schema.description && !schema["x-policy"] && (
          <p className="help">
            <Prose text={schema.description} />
          </p>
        )}
      </fieldset>
    );
  };

  return (
    <>
      {keys.filter((key) => !advanced.includes(key)).map(field)}

      {advanced.length > 0 && (
        <details
          className="more"
          open={opened || faulty}
          onToggle={(event) => setOpened(event.currentTarget.open)}
        >
          <summary>More settings{changed > 0 && ` (${changed} set)`}</summary>
          {(opened || faulty) && <div className="stack">{advanced.map(field)}</div>}
        </details>
      )}
    </>
  );
}

/** Texts in which some parts stand for something else. */

import { useForm } from "./context";
import { Suggesting, TextInput } from "./plain";
import { asText, type ControlProps } from "./schema";

export function TemplateInput(props: ControlProps) {
  const places = useForm()
    .columnsOf()
    .map(({ name }) => `{${name}}`);
  const append = (place: string) =>
    props.onChange(`${asText(props.value).trimEnd()} ${place}`.trimStart());
  return (
    <>
      <TextInput {...props} />
      <div className="links">
        {places.map((place) => (
          <button
            key={place}
            type="button"
            title="Put this column's value in the text"
            onClick={() => append(place)}
          >
            {place}
          </button>
        ))}
      </div>
    </>
  );
}

export function SecretInput({ label, value, onChange }: ControlProps) {
  const text = asText(value);
  return (
    <>
      <Suggesting
        aria-label={label}
        className="mono"
        value={text}
        onText={onChange}
        placeholder={`\${NAME}, from the environment`}
      />
      {text && !text.includes("$") && (
        <p className="field-mistake" data-tone="warn">
          This is saved in the flow's file as it stands. To keep a secret out of it, write{" "}
          <code>{`\${NAME}`}</code> and set NAME where the server runs.
        </p>
      )}
    </>
  );
}

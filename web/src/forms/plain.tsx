/** Controls for one value. */

import { useId } from "react";
import { useFiles } from "../project/files";
import { useForm } from "./context";
import { asText, type ControlProps, jsonOrText, placeholderOf } from "./schema";
import { useTyped } from "./useTyped";

const DURATIONS = ["5 s", "30 s", "1 min", "5 min", "15 min", "1 hr", "1 day"];
const CODE_LIKE = ["url", "path", "cron", "type"];

interface SuggestingProps extends React.ComponentProps<"input"> {
  suggestions?: string[];
  onText: (text: string) => void;
}

export function Suggesting({ suggestions = [], onText, ...rest }: SuggestingProps) {
  const id = useId();
  return (
    <>
      <input
        list={suggestions.length ? id : undefined}
        spellCheck={false}
        autoComplete="off"
        onChange={(event) => onText(event.target.value)}
        {...rest}
      />
      {suggestions.length > 0 && (
        <datalist id={id}>
          {suggestions.map((each) => (
            <option key={each} value={each} />
          ))}
        </datalist>
      )}
    </>
  );
}

export const folderOf = (file: string) => file.replace(/[^/]*$/, "");

export function TextInput({ schema, label, value, onChange }: ControlProps) {
  const folder = folderOf(useForm().file);
  const files = useFiles((state) => state.files) ?? [];
  const widget = schema["x-widget"] ?? "";
  const examples = schema.examples?.map(asText) ?? [];
  const namesFile = widget === "path" || (widget === "url" && !examples[0]?.includes("://"));
  const nearby = files.filter(({ kind, path }) => kind === "data" && path.startsWith(folder));
  return (
    <Suggesting
      aria-label={label}
      className={CODE_LIKE.includes(widget) ? "mono" : undefined}
      value={asText(value)}
      onText={onChange}
      placeholder={placeholderOf(schema)}
      suggestions={namesFile ? nearby.map(({ path }) => path.slice(folder.length)) : examples}
    />
  );
}

export function DurationInput({ schema, label, value, onChange }: ControlProps) {
  return (
    <Suggesting
      aria-label={label}
      value={asText(value)}
      onText={onChange}
      placeholder={placeholderOf(schema)}
      suggestions={DURATIONS}
    />
  );
}

/** What is no number is kept as text, for the check to name. */
export function NumberInput({ schema, label, value, onChange }: ControlProps) {
  const number = (text: string) =>
    text.trim() && Number.isFinite(Number(text)) ? Number(text) : text.trim();
  const [text, type] = useTyped(value, onChange, asText, number);
  return (
    <Suggesting
      aria-label={label}
      inputMode="decimal"
      value={text}
      onText={type}
      placeholder={placeholderOf(schema)}
    />
  );
}

export function JsonInput({ schema, label, value, onChange }: ControlProps) {
  const [text, type] = useTyped(value, onChange, asText, jsonOrText);
  return (
    <>
      <textarea
        className="mono"
        aria-label={label}
        rows={1}
        spellCheck={false}
        value={text}
        placeholder={placeholderOf(schema)}
        onChange={(event) => type(event.target.value)}
      />
      {typeof value === "string" && /^\s*(\{\s*"|\[)/.test(value) && (
        <p className="field-mistake" data-tone="warn">
          This is not valid JSON, so it counts as plain text.
        </p>
      )}
    </>
  );
}

export function Checkbox({ schema, label, value, onChange }: ControlProps) {
  const usual = schema.default ?? false;
  return (
    <label className="row">
      <input
        type="checkbox"
        checked={Boolean(value ?? usual)}
        onChange={({ target }) => onChange(target.checked === usual ? undefined : target.checked)}
      />
      {label}
    </label>
  );
}

export function Choice({ schema, label, value, onChange }: ControlProps) {
  const options = schema.enum ?? [];
  const current = asText(value ?? schema.default);
  function choose(text: string) {
    const chosen = options.find((option) => String(option) === text);
    onChange(chosen === schema.default ? undefined : chosen);
  }
  const all = new Set([...(schema.default == null ? [""] : []), ...options.map(String), current]);
  return (
    <select aria-label={label} value={current} onChange={(event) => choose(event.target.value)}>
      {[...all].map((option) => (
        <option key={option} value={option}>
          {option || "—"}
        </option>
      ))}
    </select>
  );
}

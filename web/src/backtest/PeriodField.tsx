import { Field } from "../ui/Field";

const DAY = 86_400_000;
const PERIODS = [
  ["All of it", 0],
  ["The last 24 hours", DAY],
  ["The last 7 days", 7 * DAY],
  ["The last 30 days", 30 * DAY],
] as const;

export const startOf = (length: number) =>
  length ? new Date(Date.now() - length).toISOString() : null;

/** `length` is in milliseconds, and 0 for all of the past. */
export function PeriodField(props: { length: number; onChange: (length: number) => void }) {
  return (
    <Field label="Period">
      <select value={props.length} onChange={(event) => props.onChange(Number(event.target.value))}>
        {PERIODS.map(([label, value]) => (
          <option key={value} value={value}>
            {label}
          </option>
        ))}
      </select>
    </Field>
  );
}

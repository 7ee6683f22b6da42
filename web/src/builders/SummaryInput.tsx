import { useState } from "react";
import { isNumeric } from "../api/shapes";
import { useForm } from "../forms/context";
import { ExpressionInput } from "../forms/ExpressionInput";
import { asText, type ControlProps } from "../forms/schema";
import { quoted } from "./conditions";

const OF_NUMBERS = {
  AVG: "average",
  MAX: "highest",
  MIN: "lowest",
  SUM: "total",
  increase: "increase",
};
const OF_ANYTHING = { latest: "latest", earliest: "earliest" };
const FORMULA = "formula";

/** One of the usual aggregates from a list, or else any formula. */
export function SummaryInput(props: ControlProps) {
  const columns = useForm().columnsOf();
  const [asFormula, setAsFormula] = useState(false);
  const text = asText(props.value);
  const groups = columns.map(({ name, type }) => ({
    name,
    options: Object.entries({ ...(isNumeric(type) && OF_NUMBERS), ...OF_ANYTHING }).map(
      ([call, words]) => ({
        sql: `${call}(${quoted(name)})`,
        words: `${words} ${name}`,
      }),
    ),
  }));
  const listed = [
    "",
    "COUNT(*)",
    ...groups.flatMap(({ options }) => options.map(({ sql }) => sql)),
  ];
  if (asFormula || !listed.includes(text)) {
    return (
      <div onFocusCapture={() => setAsFormula(true)}>
        <ExpressionInput {...props} />
      </div>
    );
  }
  return (
    <select
      aria-label={props.label}
      value={text}
      onChange={({ target }) =>
        target.value === FORMULA ? setAsFormula(true) : props.onChange(target.value)
      }
    >
      <option value="" disabled>
        Choose…
      </option>
      <option value="COUNT(*)">number of rows</option>
      <option value={FORMULA}>a formula…</option>
      {groups.map(({ name, options }) => (
        <optgroup key={name} label={name}>
          {options.map(({ sql, words }) => (
            <option key={sql} value={sql}>
              {words}
            </option>
          ))}
        </optgroup>
      ))}
    </select>
  );
}

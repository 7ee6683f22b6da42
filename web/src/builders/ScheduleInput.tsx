import { useState } from "react";
import { TextInput } from "../forms/plain";
import { asText, type ControlProps } from "../forms/schema";

const WEEKDAYS = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
const DAYS = new Map([
  ["*", "every day"],
  ["1-5", "Monday to Friday"],
  ["0,6", "at weekends"],
  ...WEEKDAYS.map((day, number) => [String(number), `on ${day}s`] as const),
]);

/** A time on some days of the week, or else any line of cron. */
export function ScheduleInput(props: ControlProps) {
  const { label, value, onChange } = props;
  const [asCron, setAsCron] = useState(false);
  const [, minute, hour, days = ""] = /^(\d\d?) (\d\d?) \* \* (\S+)$/.exec(asText(value)) ?? [];
  if (asCron || (value && !DAYS.has(days))) {
    return (
      <div className="stack" onFocusCapture={() => setAsCron(true)}>
        <TextInput {...props} />
      </div>
    );
  }
  const time = value ? [hour, minute].map((part) => part?.padStart(2, "0")).join(":") : "";
  const write = (at: string, on: string) =>
    onChange(at && `${at.split(":").map(Number).reverse().join(" ")} * * ${on || "*"}`);
  return (
    <>
      <div className="clause">
        <input
          type="time"
          aria-label={label}
          value={time}
          onChange={({ target }) => write(target.value, days)}
        />
        <select
          aria-label={`${label}: days`}
          value={days || "*"}
          onChange={({ target }) => write(time || "08:00", target.value)}
        >
          {[...DAYS].map(([cron, words]) => (
            <option key={cron} value={cron}>
              {words}
            </option>
          ))}
        </select>
      </div>
      <div className="links">
        <button type="button" onClick={() => setAsCron(true)}>
          Write it as cron
        </button>
      </div>
    </>
  );
}

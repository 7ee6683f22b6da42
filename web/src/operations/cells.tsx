/** What the tables of alarms, actions and devices have in common. */

import type { Row } from "../api/shapes";
import { Badge, type Tone } from "../ui/Badge";
import { formatAgo, formatTime, formatValue } from "../ui/format";
import "./operations.css";
import type { Command } from "./shapes";

const TONES: Record<string, Tone> = {
  raised: "bad",
  failed: "bad",
  expired: "bad",
  removed: "bad",
  acknowledged: "warn",
  suppressed: "warn",
  pending: "accent",
  cleared: "good",
  sent: "good",
  confirmed: "good",
  added: "good",
};
/** A flow adds these to the row that it sends. The rule and the action say the same. */
const OF_THE_ALARM = ["alarm", "alarm_state"];
const INSTANT = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/;

export const State = ({ of }: { of: string }) => <Badge tone={TONES[of]}>{of}</Badge>;

export function When({ time, ago }: { time: string; ago?: boolean }) {
  return (
    <time className="whole" dateTime={time} title={time}>
      {ago ? formatAgo(time) : formatTime(time)}
    </time>
  );
}

export function Subject({ name, of }: { name: string; of: string | null }) {
  return (
    <div className="broken subject">
      <strong>{name}</strong> {of}
    </div>
  );
}

/** A value that only repeats the key `beside` it is left out. */
export function Values({ of, beside }: { of: Row | null; beside?: string | null }) {
  const given = Object.entries(of ?? {}).filter(([, value]) => value != null && value !== beside);
  return (
    <ul className="plain values">
      {given.map(([name, value]) => (
        <li key={name} className="clipped" title={formatValue(value)}>
          <span className="muted">{name}</span>{" "}
          {typeof value === "string" && INSTANT.test(value)
            ? formatTime(value)
            : formatValue(value)}
        </li>
      ))}
    </ul>
  );
}

export function Call({ of: { action, args } }: { of: Pick<Command, "action" | "args"> }) {
  const values = Object.entries(args ?? {})
    .filter(([name]) => !("alarm_state" in (args ?? {}) && OF_THE_ALARM.includes(name)))
    .map(([name, value]) => `${name}: ${formatValue(value)}`);
  const call = `${action}(${values.join(", ")})`;
  return <div className="mono broken">{call}</div>;
}

export function Outcome({ of }: { of: Pick<Command, "status" | "reason"> }) {
  return (
    <div className="row wrap outcome">
      <State of={of.status} />
      {of.reason && <span className="muted small broken">{of.reason}</span>}
    </div>
  );
}

import { get } from "../api/client";
import type { Row } from "../api/shapes";
import { useLoaded } from "../api/useLoaded";
import { Dialog } from "../ui/Dialog";
import { counted } from "../ui/format";
import { Failure } from "../ui/Mistakes";
import { Call, Outcome, State, Values, When } from "./cells";
import type { Command } from "./shapes";

interface Explanation extends Partial<Pick<Command, "target" | "action" | "args">> {
  key: string | null;
  raises?: number;
  rule: { name: string; version: string; text: string | null; place?: string; params: Row };
  evidence: Row | null;
  states?: { time: string; state: string }[];
  statuses?: Pick<Command, "time" | "status" | "reason">[];
  actions?: Command[];
}

/** `subject` is an action's id, or ALARM/KEY. History may be a moment behind, so it asks again. */
export function Why({ subject, onClose }: { subject: string; onClose: () => void }) {
  const { data, error } = useLoaded(
    (signal) => get<Explanation>(`why?${new URLSearchParams({ subject })}`, signal),
    subject,
    { every: 3000 },
  );
  return (
    <Dialog title="Why" width={700} onClose={onClose}>
      {data ? <Explained of={data} /> : <Failure error={error} />}
    </Dialog>
  );
}

function Explained({ of }: { of: Explanation }) {
  const { rule, key, raises = 1 } = of;
  return (
    <>
      <p>
        <strong>{rule.name}</strong>{" "}
        {of.action ? `asked ${of.target} for ${of.action}` : "was raised"}
        {key != null && ` for ${key}`}.{" "}
        {raises > 1 && (
          <span className="muted">This is the last of {counted(raises, "time")}.</span>
        )}
      </p>
      <section className="stack tight">
        <h3 className="caption">The values that it saw</h3>
        <Values of={{ ...of.evidence, ...rule.params }} />
      </section>
      <section className="stack tight">
        <h3 className="caption">The rule, as it was then</h3>
        <pre>{rule.text}</pre>
        <p className="muted small">
          {[rule.place, `version ${rule.version}`].filter(Boolean).join(", ")}
        </p>
      </section>
      <section className="stack tight">
        <h3 className="caption">What followed</h3>
        <ol className="plain stack tight">
          {timeline(of).map(({ time, what }, index) => (
            <li key={index} className="row wrap">
              <span className="muted">
                <When time={time} />
              </span>
              {what}
            </li>
          ))}
        </ol>
      </section>
    </>
  );
}

function timeline({ states = [], statuses = [], actions = [] }: Explanation) {
  const ofAnAlarm = [
    ...states.map(({ time, state }) => ({ time, what: <State of={state} /> })),
    ...actions.map((action) => ({
      time: action.time,
      what: (
        <>
          <Outcome of={action} />
          <strong className="whole">{action.target}</strong>
          <Call of={action} />
        </>
      ),
    })),
  ].sort((first, second) => Date.parse(first.time) - Date.parse(second.time));
  return [...ofAnAlarm, ...statuses.map((each) => ({ ...each, what: <Outcome of={each} /> }))];
}

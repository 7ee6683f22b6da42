import { Circle, CircleCheck } from "lucide-react";
import { useStatus } from "../api/status";
import { useUnsaved } from "../project/documents";
import { Field } from "../ui/Field";
import { useEditing } from "./editing";
import { typeOf } from "./wiring";

/** Shown while no one node is selected: how far the flow has come, and what is next. */
export function Overview() {
  const editing = useEditing();
  const { path, flow, report, change } = editing;
  const unsaved = useUnsaved();
  const deployed = useStatus(({ status }) =>
    Boolean(status?.version && !status.changed.includes(path)),
  );
  const names = Object.keys(flow.nodes);
  const inputs = names.filter((name) => typeOf(editing, name).inputs.length === 0);
  const sound =
    names.length > 0 && names.every((name) => report.nodes[name]) && report.mistakes.length === 0;
  const steps = [
    [inputs.length > 0, "Add an input", "Drag a topic or a file from the palette."],
    [
      inputs.some((name) => report.nodes[name]?.columns),
      "Find its columns",
      "Select it, give its address, and look at samples.",
    ],
    [
      names.length > inputs.length,
      "Say what happens",
      "Add an alarm, a window or an output. Draw a wire from the dot on a node's right.",
    ],
    [
      sound,
      "Put right what is marked",
      "Mistakes appear on their nodes. Preview and Test are under the canvas.",
    ],
    [
      sound && deployed && !unsaved,
      "Deploy",
      "Edits are saved as you go, but only a deploy changes what runs.",
    ],
  ] as const;
  return (
    <>
      <header className="row">
        <h2>This flow</h2>
      </header>
      <div className="stack">
        <ol className="plain stack progress">
          {steps.map(([done, title, how]) => (
            <li key={title} data-tone={done ? "good" : "neutral"}>
              {done ? <CircleCheck aria-label="Done" /> : <Circle />}
              <div>
                <h3>{title}</h3>
                <p className="muted small">{how}</p>
              </div>
            </li>
          ))}
        </ol>
        <Field label="Note">
          <textarea
            rows={3}
            value={flow.note ?? ""}
            placeholder="What this flow is for"
            onChange={(event) => change({ ...flow, note: event.target.value || undefined }, "note")}
          />
        </Field>
      </div>
    </>
  );
}

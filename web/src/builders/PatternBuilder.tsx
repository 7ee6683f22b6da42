import { ArrowUp, Plus, X } from "lucide-react";
import { freeName } from "../flow/edits";
import { FieldMistakes } from "../forms/FieldMistakes";
import { Suggesting } from "../forms/plain";
import { asList, asText, type ControlProps, withEntry } from "../forms/schema";
import { Button, IconButton } from "../ui/Button";
import { ConditionInput } from "./ConditionInput";
import { PatternPicture, type Step, toneOf } from "./PatternPicture";

const TIMES: Record<string, string> = {
  "1": "once",
  "+": "once or more",
  "?": "perhaps once",
  "*": "any number",
  exact: "exactly…",
  least: "at least…",
  between: "from… to…",
  never: "never comes",
};
const COUNTED: Record<string, string> = { exact: "2", least: "3,", between: "2,5" };

const choiceOf = (times: string) =>
  times in TIMES
    ? times
    : times.endsWith(",")
      ? "least"
      : times.includes(",")
        ? "between"
        : "exact";

/** A sequence of rows, one card for each step. */
export function PatternBuilder({ path, value, onChange }: ControlProps) {
  const steps = asList<Step>(value);
  const names = steps.map(({ name }) => asText(name));
  const addStep = () =>
    onChange([...steps, { name: freeName(String.fromCharCode(65 + (steps.length % 26)), names) }]);
  const raise = (index: number) =>
    onChange(steps.toSpliced(index, 1).toSpliced(index - 1, 0, steps[index] as Step));
  return (
    <>
      {steps.length > 0 && <PatternPicture steps={steps} />}
      <ol className="plain steps">
        {steps.map((step, index) => {
          const label = `Step ${index + 1}`;
          const set = (key: keyof Step, given: unknown) =>
            onChange(steps.with(index, withEntry({ ...step }, key, given)));
          return (
            <li key={index} className="stack tight" style={toneOf(index)}>
              <div className="clause">
                <Suggesting
                  aria-label={`${label}: name`}
                  value={asText(step.name)}
                  placeholder="name"
                  onText={(name) => set("name", name)}
                />
                <Times
                  label={label}
                  times={asText(step.times ?? "1")}
                  onChange={(times) => set("times", times === "1" ? undefined : times)}
                />
                <IconButton
                  icon={ArrowUp}
                  label={`Move step ${index + 1} earlier`}
                  disabled={index === 0}
                  onClick={() => raise(index)}
                />
                <IconButton
                  icon={X}
                  label={`Remove step ${index + 1}`}
                  onClick={() => onChange(steps.toSpliced(index, 1))}
                />
              </div>
              <ConditionInput
                trends
                schema={{ default: "any row" }}
                label={label}
                path={[...path, index, "where"]}
                value={step.where}
                onChange={(where) => set("where", where)}
              />
              <FieldMistakes path={[...path, index]} />
            </li>
          );
        })}
      </ol>
      <Button icon={Plus} onClick={addStep}>
        {steps.length ? "Then…" : "First step"}
      </Button>
    </>
  );
}

function Times({
  label,
  times,
  onChange,
}: {
  label: string;
  times: string;
  onChange: (times: string) => void;
}) {
  const choice = choiceOf(times);
  const bounds = times.split(",");
  const bound = (index: number, name: string) => (
    <input
      type="number"
      className="count"
      min={0}
      aria-label={`${label}: ${name}`}
      value={bounds[index]}
      onChange={({ target }) => onChange(bounds.with(index, target.value || "0").join(","))}
    />
  );
  return (
    <>
      <select
        aria-label={`${label}: how often`}
        value={choice}
        onChange={({ target }) => onChange(COUNTED[target.value] ?? target.value)}
      >
        {Object.keys(TIMES).map((key) => (
          <option key={key} value={key}>
            {TIMES[key]}
          </option>
        ))}
      </select>
      {choice in COUNTED && bound(0, "times")}
      {choice === "between" && bound(1, "at most")}
    </>
  );
}

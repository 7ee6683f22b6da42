import { Suggesting } from "../forms/plain";
import { asText, type ControlProps } from "../forms/schema";
import { useTyped } from "../forms/useTyped";
import { ConditionInput } from "./ConditionInput";
import { rowsOf } from "./durations";

type Measure = "time" | "rows" | "when" | "now" | "unbounded" | "unset";

interface Policy {
  measure: Measure;
  amount: string;
}

const MOMENTS = { time: "every so long", rows: "every so many rows", when: "at a row where" };
const CHOICES: Record<string, Partial<Record<Measure, string>>> = {
  extent: {
    time: "the last so long",
    rows: "the last so many rows",
    now: "this instant's rows",
    unbounded: "all rows so far",
  },
  evolution: { unset: "as rows come and go", ...MOMENTS },
  evaluation: { unset: "whenever it moves", ...MOMENTS },
};
const FIRST_AMOUNTS: Partial<Record<Measure, string>> = { time: "1 min", rows: "3" };

function read(text: string, isExtent: boolean): Policy {
  const word = text.trim().toLowerCase();
  if (word === "now" || word === "unbounded") return { measure: word, amount: "" };
  if (word.startsWith("when ")) return { measure: "when", amount: text.trim().slice(5) };
  if (rowsOf(text)) return { measure: "rows", amount: String(rowsOf(text)) };
  return { measure: word || isExtent ? "time" : "unset", amount: text };
}

function write({ measure, amount }: Policy): string {
  if (measure === "now" || measure === "unbounded") return measure;
  if (!amount) return "";
  return measure === "rows" ? `${amount} rows` : measure === "when" ? `when ${amount}` : amount;
}

/** One of a window's three policies: its extent, its evolution or its evaluation. */
export function BracketInput({ schema, label, path, value, onChange }: ControlProps) {
  const policy = schema["x-policy"] ?? "extent";
  const [{ measure, amount }, set] = useTyped(
    value,
    onChange,
    (text) => read(asText(text), policy === "extent"),
    write,
  );
  const choose = (chosen: Measure) => set({ measure: chosen, amount: FIRST_AMOUNTS[chosen] ?? "" });
  return (
    <>
      <div className="clause">
        <select
          className="wide"
          aria-label={`${label}: by`}
          value={measure}
          onChange={(event) => choose(event.target.value as Measure)}
        >
          {Object.entries(CHOICES[policy] ?? {}).map(([key, words]) => (
            <option key={key} value={key}>
              {words}
            </option>
          ))}
        </select>
        {measure in FIRST_AMOUNTS && (
          <Suggesting
            aria-label={label}
            value={amount}
            placeholder={`e.g. ${FIRST_AMOUNTS[measure]}`}
            onText={(text) => set({ measure, amount: text })}
          />
        )}
      </div>
      {measure === "when" && (
        <ConditionInput
          schema={{}}
          label={label}
          path={[...path, "when"]}
          value={amount}
          onChange={(text) => set({ measure, amount: asText(text) })}
        />
      )}
    </>
  );
}

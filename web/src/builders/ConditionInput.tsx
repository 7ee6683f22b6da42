import { isNumeric } from "../api/shapes";
import "./builders.css";
import { X } from "lucide-react";
import { useState } from "react";
import { useForm } from "../forms/context";
import { ExpressionInput } from "../forms/ExpressionInput";
import { Suggesting } from "../forms/plain";
import { asText, type ControlProps } from "../forms/schema";
import { useTyped } from "../forms/useTyped";
import { IconButton } from "../ui/Button";
import {
  type Clause,
  COMPARISONS,
  type Condition,
  PRESENCE,
  readCondition,
  TRENDS,
  typeOf,
  writeCondition,
} from "./conditions";

/** A condition chosen from lists, or a formula where lists cannot say it. `trends` can look at the row before. */
export function ConditionInput({ trends, ...props }: ControlProps & { trends?: boolean }) {
  const { schema, label, value, onChange } = props;
  const columns = useForm().columnsOf(schema["x-port"]);
  const [asFormula, setAsFormula] = useState(false);
  const [condition, setCondition] = useTyped<Condition | undefined>(
    value,
    onChange,
    (text) => readCondition(asText(text), columns),
    (chosen) => chosen && writeCondition(chosen, columns),
  );
  const likeliest =
    columns.find(({ type }) => type === "DOUBLE") ??
    columns.find(({ type }) => isNumeric(type)) ??
    columns.at(-1);

  if (asFormula || !condition || !likeliest) {
    return (
      <>
        <div onFocusCapture={() => setAsFormula(true)}>
          <ExpressionInput {...props} />
        </div>
        {condition && likeliest && (
          <div className="links">
            <button type="button" onClick={() => setAsFormula(false)}>
              Choose from lists
            </button>
          </div>
        )}
      </>
    );
  }

  const blank = { column: likeliest.name, test: isNumeric(likeliest.type) ? ">" : "=", value: "" };
  const clauses = condition.clauses.length ? condition.clauses : [blank];
  const setClauses = (changed: Clause[]) => setCondition({ ...condition, clauses: changed });
  return (
    <div className="stack tight condition">
      {clauses.map((clause, index) => {
        const set = (change: Partial<Clause>) =>
          setClauses(clauses.with(index, { ...clause, ...change }));
        const tests = {
          ...COMPARISONS,
          ...((trends || clause.test in TRENDS) && TRENDS),
          ...PRESENCE,
        };
        const type = typeOf(columns, clause.column) ?? "";
        const choose = (column: string) =>
          set(isNumeric(typeOf(columns, column) ?? "") ? { column } : { column, test: "=" });
        return (
          <div key={index} className="clause">
            <select
              aria-label={`${label}: column`}
              value={clause.column}
              onChange={(event) => choose(event.target.value)}
            >
              {[...new Set([...columns.map(({ name }) => name), clause.column])].map((name) => (
                <option key={name}>{name}</option>
              ))}
            </select>
            <select
              aria-label={`${label}: test`}
              value={clause.test}
              onChange={(event) => set({ test: event.target.value })}
            >
              {Object.entries(tests).map(([test, words]) => (
                <option key={test} value={test}>
                  {words}
                </option>
              ))}
            </select>
            {clause.test in COMPARISONS && (
              <Suggesting
                aria-label={`${label}: value`}
                value={clause.value}
                placeholder={isNumeric(type) ? "number" : "value"}
                suggestions={type === "BOOLEAN" ? ["true", "false"] : []}
                onText={(text) => set({ value: text })}
              />
            )}
            {(clauses.length > 1 || !(clause.test in COMPARISONS)) && (
              <IconButton
                icon={X}
                label="Remove this test"
                onClick={() => setClauses(clauses.toSpliced(index, 1))}
              />
            )}
          </div>
        );
      })}
      <div className="links">
        {Boolean(value) && (
          <button type="button" onClick={() => setClauses([...clauses, blank])}>
            Add a test
          </button>
        )}
        {clauses.length > 1 && (
          <select
            aria-label={`${label}: how many must hold`}
            value={condition.joint}
            onChange={(event) =>
              setCondition({ clauses, joint: event.target.value as Condition["joint"] })
            }
          >
            <option value="AND">all must hold</option>
            <option value="OR">any may hold</option>
          </select>
        )}
        <button type="button" onClick={() => setAsFormula(true)}>
          Write a formula
        </button>
      </div>
    </div>
  );
}

import { Play, Plus, X } from "lucide-react";
import { useState } from "react";
import { post } from "../api/client";
import type { Row, RowTable } from "../api/shapes";
import { jsonOrText } from "../forms/schema";
import { draft } from "../project/documents";
import { Badge } from "../ui/Badge";
import { Button, IconButton } from "../ui/Button";
import { counted, formatValue } from "../ui/format";
import { Failure } from "../ui/Mistakes";
import { Notice } from "../ui/Notice";
import { Rows } from "../ui/Rows";
import { soleNode, useEditing } from "./editing";
import { upstreamOf } from "./model";
import { typeOf } from "./wiring";

interface Outcome {
  streams: Record<string, RowTable>;
  alarms: Row[];
  actions: Row[];
  rejected: Row[];
}

type Typed = Record<string, string>;

const WAITS = { "no time": 0, "1 min": 60, "10 min": 600, "1 hour": 3600, "1 day": 86400 };

/** Sends made-up rows into a copy of the flow, which touches nothing real. */
export function TestRows() {
  const editing = useEditing();
  const { flow, report } = editing;
  const inputs = Object.keys(flow.nodes).filter(
    (name) => typeOf(editing, name).group === "Inputs" && report.nodes[name]?.columns,
  );
  const [chosen, setChosen] = useState<string>();
  const [rows, setRows] = useState<Typed[]>([{}]);
  const [wait, setWait] = useState(0);
  const [result, setResult] = useState<{ outcome?: Outcome; error?: Error; busy?: boolean }>({});
  const feeding = upstreamOf(flow, soleNode(editing) ?? "");
  const input =
    inputs.find((name) => name === chosen) ?? inputs.find((name) => feeding.has(name)) ?? inputs[0];
  if (!input)
    return (
      <p className="muted">
        Add an input and find its columns. Then you can try rows of your own here.
      </p>
    );
  const columns = report.nodes[input]?.columns ?? [];

  async function inject() {
    const given = rows.map((row) =>
      Object.fromEntries(
        columns.flatMap((column) => {
          const text = row[column.name];
          return text ? [[column.name, column.type === "STRING" ? text : jsonOrText(text)]] : [];
        }),
      ),
    );
    setChosen(input);
    setResult({ busy: true });
    try {
      setResult({
        outcome: await post<Outcome>("inject", { ...draft(), stream: input, rows: given, wait }),
      });
    } catch (error) {
      setResult({ error: error as Error });
    }
  }

  return (
    <form
      className="test-rows stack tight"
      onSubmit={(event) => {
        event.preventDefault();
        inject();
      }}
    >
      {rows.map((row, index) => (
        <div key={index} className="row wrap">
          {columns.map(({ name, type }) => (
            <label key={name} className="test-value">
              <span className="muted small">{name}</span>
              <input
                value={row[name] ?? ""}
                placeholder={name === report.nodes[input]?.time ? "now" : type.toLowerCase()}
                onChange={(event) =>
                  setRows(rows.with(index, { ...row, [name]: event.target.value }))
                }
              />
            </label>
          ))}
          {rows.length > 1 && (
            <IconButton
              icon={X}
              label="Remove this row"
              onClick={() => setRows(rows.toSpliced(index, 1))}
            />
          )}
        </div>
      ))}
      <div className="row wrap">
        <Button look="primary" type="submit" icon={Play} busy={result.busy}>
          Inject
        </Button>
        <span className="muted">into</span>
        <select
          aria-label="Input"
          value={input}
          onChange={(event) => setChosen(event.target.value)}
        >
          {inputs.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
        <span className="muted">then let</span>
        <select
          aria-label="Time that passes"
          value={wait}
          onChange={(event) => setWait(Number(event.target.value))}
        >
          {Object.entries(WAITS).map(([label, seconds]) => (
            <option key={label} value={seconds}>
              {label}
            </option>
          ))}
        </select>
        <span className="muted grow">pass</span>
        <Button look="quiet" icon={Plus} onClick={() => setRows([...rows, { ...rows.at(-1) }])}>
          Row
        </Button>
      </div>
      <Failure error={result.error} />
      {result.outcome ? (
        <Results outcome={result.outcome} />
      ) : (
        <p className="muted small">
          The rows go into a copy of the flow. Nothing is sent, stored or raised.
        </p>
      )}
    </form>
  );
}

function Results({ outcome: { streams, alarms, actions, rejected } }: { outcome: Outcome }) {
  const editing = useEditing();
  const shown = streams[soleNode(editing) ?? ""];
  const happenings = [
    ...rejected.map(({ reason }) => ["bad", `Rejected: ${reason}`] as const),
    ...alarms.map(
      ({ alarm, key, state }) =>
        ["warn", `${alarm} would be ${state}${key == null ? "" : ` for ${key}`}.`] as const,
    ),
    ...actions.map(
      ({ rule, target, args }) =>
        ["accent", `${rule} would send ${formatValue(args)} to ${target}.`] as const,
    ),
  ];
  return (
    <>
      {[...new Map(happenings.map(([tone, text]) => [text, tone]))].map(([text, tone]) => (
        <Notice key={text} tone={tone}>
          {text}
        </Notice>
      ))}
      {happenings.length === 0 && (
        <p className="muted">No alarm would change, and no action would be taken.</p>
      )}
      <div className="row wrap">
        {Object.entries(streams)
          .filter(([name]) => editing.flow.nodes[name])
          .map(([name, { rows }]) => (
            <button key={name} type="button" onClick={() => editing.select([name])}>
              <Badge tone={rows.length ? "accent" : "neutral"}>
                {name}: {counted(rows.length, "row")}
              </Badge>
            </button>
          ))}
      </div>
      {!!shown?.rows.length && <Rows columns={shown.columns} rows={shown.rows} />}
    </>
  );
}

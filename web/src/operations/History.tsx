import { Play } from "lucide-react";
import { useMemo, useState } from "react";
import { post } from "../api/client";
import type { RowTable } from "../api/shapes";
import { useStatus } from "../api/status";
import { useLoaded } from "../api/useLoaded";
import { quoted } from "../builders/conditions";
import { go, useRoute } from "../shell/route";
import { Button } from "../ui/Button";
import { Chart } from "../ui/Chart";
import { counted } from "../ui/format";
import { Failure } from "../ui/Mistakes";
import { Notice } from "../ui/Notice";
import { Card } from "../ui/Page";
import { Prose } from "../ui/Prose";
import { Rows } from "../ui/Rows";
import { seriesOf, usualPlotting } from "./series";

const MOST_EXAMPLES = 6;

/** The query is in the address, so that it can be kept and passed on. */
export function History() {
  const asked = useRoute().query.get("query");
  const [text, setText] = useState(asked ?? "");
  const inputs = useStatus((state) => state.status?.inputs);
  const { data, error, loading, reload } = useLoaded(
    async (signal) => (asked ? post<RowTable>("history", { query: asked }, signal) : undefined),
    asked,
  );
  function run(query: string) {
    setText(query);
    if (query === asked) reload();
    else go(["operations", "history"], { query });
  }
  const own = (inputs ?? []).map(({ name }) => name).filter((name) => !name.includes("#"));
  return (
    <>
      <div className="stack tight">
        <textarea
          className="mono query"
          aria-label="Query"
          rows={4}
          spellCheck={false}
          placeholder="One SELECT over all that has been kept, such as SELECT * FROM alarms"
          value={text}
          onChange={(event) => setText(event.target.value)}
          onKeyDown={(event) =>
            event.key === "Enter" && (event.ctrlKey || event.metaKey) && run(text)
          }
        />
        <div className="row wrap">
          <Button
            look="primary"
            icon={Play}
            busy={loading && !!asked}
            disabled={!text.trim()}
            title="Ctrl+Enter"
            onClick={() => run(text)}
          >
            Run
          </Button>
          <span className="muted">or look at</span>
          {[...own.slice(0, MOST_EXAMPLES), "alarms", "actions"].map((name) => (
            <Button key={name} onClick={() => run(`SELECT * FROM ${quoted(name)}`)}>
              {name}
            </Button>
          ))}
        </div>
      </div>
      {error ? <Failure error={error} /> : data && <Result of={data} />}
    </>
  );
}

function Result({ of: { columns, rows, truncated, notes } }: { of: RowTable }) {
  const series = useMemo(() => {
    const plotting = usualPlotting(columns);
    return plotting && rows.length > 1 ? seriesOf(rows, plotting).series : [];
  }, [columns, rows]);
  return (
    <>
      {notes.map((note) => (
        <Notice key={note} tone="warn">
          <Prose text={note} />
        </Notice>
      ))}
      <Card title={`${truncated ? "The first " : ""}${counted(rows.length, "row")}`} flush>
        {series.length > 0 && <Chart label="The result over time" series={series} height={160} />}
        <div className="scrolling">
          <Rows columns={columns} rows={rows} />
        </div>
      </Card>
    </>
  );
}

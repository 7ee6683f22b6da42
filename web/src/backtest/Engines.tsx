import { Download, Play, Square } from "lucide-react";
import { useState } from "react";
import { download, get, post, send } from "../api/client";
import type { RowTable } from "../api/shapes";
import { useAction, useRefusal } from "../api/useAction";
import { EVERY_SECOND, useLoaded } from "../api/useLoaded";
import { draft } from "../project/documents";
import { Badge } from "../ui/Badge";
import { Button } from "../ui/Button";
import { Field } from "../ui/Field";
import { counted, formatDuration } from "../ui/format";
import { Failure } from "../ui/Mistakes";
import { Card } from "../ui/Page";
import { Rows } from "../ui/Rows";
import { type Files, StandIns } from "./StandIns";

interface SparkRun {
  state: keyof typeof TONES;
  seconds: number;
  log: string;
  outputs: Record<string, RowTable>;
}

const TONES = {
  none: "neutral",
  running: "accent",
  finished: "good",
  failed: "bad",
  stopped: "neutral",
} as const;

export function Engines() {
  const [master, setMaster] = useState("");
  const [inputs, setInputs] = useState<Files>({});
  const { data: job, reload } = useLoaded(
    (signal) => get<SparkRun>("spark", signal),
    "spark",
    EVERY_SECOND,
  );
  const start = useRefusal(() => post("spark", { master: master || null, inputs }).then(reload));
  const stop = useAction(() => send("DELETE", "spark").then(reload));
  const state = job && job.state !== "none" && (
    <>
      <span className="muted">{formatDuration(job.seconds)}</span>
      <Badge tone={TONES[job.state]}>{job.state}</Badge>
    </>
  );
  return (
    <>
      <div className="charts">
        <Card title="Run on Spark" actions={state}>
          <p className="muted">
            Runs the saved files beside what is deployed. No action is sent, and the outputs come
            here in the place of where they usually go.
          </p>
          <div className="row wrap baseline">
            <Field label="Master">
              <input
                placeholder="local[*]"
                value={master}
                onChange={(event) => setMaster(event.target.value)}
              />
            </Field>
            <StandIns usual="its live input" value={inputs} onChange={setInputs} />
            {job?.state === "running" ? (
              <Button icon={Square} busy={stop.busy} onClick={stop.run}>
                Stop
              </Button>
            ) : (
              <Button look="primary" icon={Play} busy={start.busy} onClick={() => start.run()}>
                Run on Spark
              </Button>
            )}
          </div>
          <Failure error={start.error} />
        </Card>
        <Export />
      </div>
      {job?.log && <pre className="card log">{job.log}</pre>}
      {Object.entries(job?.outputs ?? {}).map(([name, { columns, rows, truncated }]) => (
        <Card
          key={name}
          title={name}
          flush
          actions={
            <span className="muted">
              {truncated && "The first "}
              {counted(rows.length, "row")}
            </span>
          }
        >
          <div className="scrolling">
            <Rows columns={columns} rows={rows} />
          </div>
        </Card>
      ))}
    </>
  );
}

function Export() {
  const { run, busy, error } = useRefusal((to: string) =>
    download("export", { ...draft(), to }, `${to}-application.zip`),
  );
  return (
    <Card title="Export">
      <p className="muted">
        Gives the draft as an application of its own, for a team that runs Spark or Flink jobs. A
        step that the other engine cannot run is named here.
      </p>
      <div className="row">
        <Button icon={Download} disabled={busy} onClick={() => run("spark")}>
          Spark application
        </Button>
        <Button icon={Download} disabled={busy} onClick={() => run("flink")}>
          Flink application
        </Button>
      </div>
      <Failure error={error} />
    </Card>
  );
}

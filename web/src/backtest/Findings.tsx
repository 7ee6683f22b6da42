import { ZoomOut } from "lucide-react";
import { useState } from "react";
import { Call, Outcome as Fate, State, When } from "../operations/cells";
import type { Command } from "../operations/shapes";
import { Button } from "../ui/Button";
import type { Period } from "../ui/Chart";
import { counted, formatDuration, formatTime } from "../ui/format";
import { Card } from "../ui/Page";
import { Table, type TableColumn } from "../ui/Table";
import type { Outcome, Totals } from "./shapes";
import { Key, Timeline } from "./Timeline";

const plain = (count: number) => count.toLocaleString("en");

/** Two versions often differ by less than the largest unit. */
function spelt(seconds: number) {
  const rest = seconds % ([86_400, 3600, 60].find((unit) => seconds >= unit) ?? 1);
  return seconds ? [seconds, ...(rest >= 1 ? [rest] : [])].map(formatDuration).join(" ") : "none";
}

const MEASURES: [keyof Totals, string, (amount: number) => string][] = [
  ["raises", "Alarms raised", plain],
  ["time_in_alarm", "Time in alarm", spelt],
  ["actions", "Actions", plain],
  ["held_back", "Actions held back", plain],
];
const COLUMNS: TableColumn<Command>[] = [
  { title: "Time", cell: (each) => <When time={each.time} /> },
  { title: "Target", cell: (each) => <strong>{each.target}</strong> },
  { title: "Action", cell: (each) => <Call of={each} /> },
  { title: "Rule", cell: (each) => each.rule },
  { title: "", cell: (each) => each.status !== "dry-run" && <Fate of={each} /> },
];
const PANELS_AT_FIRST = 4;

export function Findings({ of, period }: { of: Outcome; period: Period }) {
  const [zoomed, zoom] = useState<Period>();
  const [showsAll, showAll] = useState(false);
  const isCompared = of.versions.length > 1;
  const [start, end] = period;
  const whole: Period = end > start ? period : [start - 1, end + 1];
  const panels = showsAll ? of.panels : of.panels.slice(0, PANELS_AT_FIRST);
  const total = (version: string, measure: keyof Totals) =>
    of.summary.reduce((sum, each) => sum + (each.version === version ? each[measure] : 0), 0);
  const tools = (
    <>
      <Key />
      {zoomed && (
        <Button icon={ZoomOut} onClick={() => zoom(undefined)}>
          Whole period
        </Button>
      )}
    </>
  );
  return (
    <>
      <dl className="measures">
        {MEASURES.map(([measure, title, format]) => (
          <div key={measure} className="card">
            <dt className="muted">{title}</dt>
            <dd>
              <strong>{format(total("draft", measure))}</strong>
              {isCompared && (
                <span className="muted"> running: {format(total("running", measure))}</span>
              )}
            </dd>
          </div>
        ))}
      </dl>
      <Card title="What would have fired" flush actions={tools}>
        {panels.map((panel) => (
          <Timeline
            key={`${panel.rule}/${panel.key}`}
            of={panel}
            period={zoomed ?? whole}
            onZoom={zoom}
          />
        ))}
        <div className="row padded">
          <p className="muted small grow">
            {formatTime(start * 1000)} to {formatTime(end * 1000)}. {counted(of.counts.read, "row")}{" "}
            read, {plain(of.counts.rejected)} rejected.{" "}
            {of.subjects > panels.length &&
              `These are ${panels.length} of ${plain(of.subjects)} rules and keys. `}
            Drag across a chart to look closer.
          </p>
          {panels.length < of.panels.length && (
            <Button onClick={() => showAll(true)}>Show more</Button>
          )}
        </div>
      </Card>
      {isCompared ? <Differences of={of} /> : <Sent commands={of.actions} />}
    </>
  );
}

function Differences({ of: { differences, added, removed } }: { of: Outcome }) {
  const isCut = added + removed > differences.length;
  const note = (
    <span className="muted">
      {plain(added)} added, {plain(removed)} removed{isCut && `; the first ${differences.length}`}
    </span>
  );
  return (
    <Card title="What differs from the running version" flush actions={note}>
      {differences.length ? (
        <div className="scrolling">
          <Table
            items={differences}
            keyOf={(_, index) => index}
            columns={[{ title: "Change", cell: (each) => <State of={each.change} /> }, ...COLUMNS]}
          />
        </div>
      ) : (
        <p className="muted padded">Both versions give the same actions.</p>
      )}
    </Card>
  );
}

function Sent({ commands }: { commands: Command[] }) {
  if (!commands.length) return null;
  return (
    <Card title="The first actions" flush>
      <div className="scrolling">
        <Table items={commands} keyOf={(_, index) => index} columns={COLUMNS} />
      </div>
    </Card>
  );
}

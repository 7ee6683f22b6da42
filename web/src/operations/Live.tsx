import { Activity } from "lucide-react";
import { useState } from "react";
import { get } from "../api/client";
import type { Column } from "../api/shapes";
import { type Status, useStatus } from "../api/status";
import { useLoaded } from "../api/useLoaded";
import { href } from "../shell/route";
import { Badge } from "../ui/Badge";
import { Empty } from "../ui/Empty";
import { formatCount, formatDuration } from "../ui/format";
import { Card } from "../ui/Page";
import { Table } from "../ui/Table";
import { LiveChart } from "./LiveChart";
import { usualPlotting } from "./series";

interface Stream {
  name: string;
  columns?: Column[];
  time?: string | null;
  watchable?: boolean;
  input?: boolean;
}

const AT_FIRST = 2;

export function Live() {
  const status = useStatus((state) => state.status);
  if (!status) return null;
  if (status.version == null)
    return (
      <Empty icon={Activity} title="Nothing is deployed">
        <a href={href(["build"])}>Build a program</a> and deploy it, and its streams are drawn here.
      </Empty>
    );
  return (
    <>
      <Charts status={status} />
      <Connections status={status} />
    </>
  );
}

function Charts({ status }: { status: Status }) {
  const stored = `tidegate.charts.${status.project}`;
  const [chosen, setChosen] = useState(() => localStorage.getItem(stored)?.split("\n"));
  const { data } = useLoaded(
    (signal) => get<{ streams: Stream[] }>("streams", signal),
    [status.version, status.state],
  );
  const drawable = (data?.streams ?? [])
    .sort((first, second) => Number(!!second.input) - Number(!!first.input))
    .flatMap(({ name, columns = [], time, watchable }) => {
      const usual = usualPlotting(columns, time);
      return watchable && usual ? [{ name, columns, usual }] : [];
    });
  const names = chosen ?? drawable.slice(0, AT_FIRST).map(({ name }) => name);
  const others = drawable.filter(({ name }) => !names.includes(name));
  function choose(next: string[]) {
    localStorage.setItem(stored, next.join("\n"));
    setChosen(next);
  }
  return (
    <>
      {others.length < drawable.length && (
        <div className="charts">
          {names
            .flatMap((name) => drawable.filter((stream) => stream.name === name))
            .map((stream) => (
              <LiveChart
                key={JSON.stringify(stream)}
                {...stream}
                onRemove={() => choose(names.filter((name) => name !== stream.name))}
              />
            ))}
        </div>
      )}
      {others.length > 0 && (
        <div className="row">
          <select
            aria-label="Add a chart"
            value=""
            onChange={(event) => choose([...names, event.target.value])}
          >
            <option value="">Add a chart…</option>
            {others.map(({ name }) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        </div>
      )}
    </>
  );
}

type Link = Status["inputs" | "outputs"][number];

function Connection({ of: { connected, error } }: { of: Link }) {
  return (
    <>
      <Badge tone={error ? "bad" : connected ? "good" : "neutral"}>
        {connected ? (error ? "failing" : "connected") : "not connected"}
      </Badge>
      <div className="muted small broken">{error}</div>
    </>
  );
}

function Connections({ status: { inputs, outputs, state } }: { status: Status }) {
  const shared = [
    { title: "Name", cell: (each: Link) => <strong>{each.name}</strong> },
    {
      title: "State",
      cell: (each: Link) =>
        state === "finished" ? <Badge tone="neutral">finished</Badge> : <Connection of={each} />,
    },
    {
      title: "Lag",
      number: true,
      cell: ({ lag }: Link) => <span className="whole">{lag != null && formatDuration(lag)}</span>,
    },
  ];
  const counts = { Read: "read", Rejected: "rejected", Late: "late" } as const;
  const deliveries = { Delivered: "delivered", Waiting: "waiting" } as const;
  return (
    <div className="charts">
      {inputs.length > 0 && (
        <Card title="Inputs" flush>
          <Table
            items={inputs}
            keyOf={(each) => each.name}
            columns={[
              ...shared,
              ...Object.entries(counts).map(([title, count]) => ({
                title,
                number: true,
                cell: (each: Status["inputs"][number]) => formatCount(each.counts[count]),
              })),
            ]}
          />
        </Card>
      )}
      {outputs.length > 0 && (
        <Card title="Outputs and devices" flush>
          <Table
            items={outputs}
            keyOf={(each) => `${each.kind} ${each.name}`}
            columns={[
              ...shared,
              ...Object.entries(deliveries).map(([title, count]) => ({
                title,
                number: true,
                cell: (each: Status["outputs"][number]) => formatCount(each[count]),
              })),
            ]}
          />
        </Card>
      )}
    </div>
  );
}

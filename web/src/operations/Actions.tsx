import { Send } from "lucide-react";
import { useState } from "react";
import { get, send } from "../api/client";
import { useAction } from "../api/useAction";
import { EVERY_SECOND, useLoaded } from "../api/useLoaded";
import { Button } from "../ui/Button";
import { Empty } from "../ui/Empty";
import { formatTime } from "../ui/format";
import { Failure } from "../ui/Mistakes";
import { Notice } from "../ui/Notice";
import { Card } from "../ui/Page";
import { Table } from "../ui/Table";
import { Call, Outcome, When } from "./cells";
import type { Command, Holds } from "./shapes";
import { Why } from "./Why";

const STATUSES = ["pending", "sent", "confirmed", "failed", "expired", "suppressed", "dry-run"];

export function Actions() {
  const [status, setStatus] = useState("");
  const [explained, explain] = useState<string>();
  const { data, error } = useLoaded(
    (signal) => get<{ commands: Command[] }>(`commands?status=${status}`, signal),
    status,
    EVERY_SECOND,
  );
  if (!data) return <Failure error={error} />;
  const filter = (
    <select aria-label="Status" value={status} onChange={(event) => setStatus(event.target.value)}>
      <option value="">Any status</option>
      {STATUSES.map((each) => (
        <option key={each}>{each}</option>
      ))}
    </select>
  );
  return (
    <>
      <HeldTargets />
      <Card title="Latest actions" flush actions={filter}>
        {data.commands.length ? (
          <Table
            items={data.commands}
            keyOf={(each) => each.id}
            columns={[
              { title: "Time", cell: (each) => <When time={each.time} /> },
              { title: "Target", cell: (each) => <strong>{each.target}</strong> },
              { title: "Action", cell: (each) => <Call of={each} /> },
              { title: "Rule", cell: (each) => each.rule },
              { title: "Status", cell: (each) => <Outcome of={each} /> },
              {
                title: "",
                number: true,
                cell: (each) => <Button onClick={() => explain(each.id)}>Why</Button>,
              },
            ]}
          />
        ) : (
          <Empty icon={Send} title={status ? `No recent action is ${status}` : "No action yet"}>
            Each command and notification of a rule is listed here, with what became of it.
          </Empty>
        )}
      </Card>
      {explained && <Why subject={explained} onClose={() => explain(undefined)} />}
    </>
  );
}

function HeldTargets() {
  const { data, reload } = useLoaded(
    (signal) => get<Holds>("holds", signal),
    "holds",
    EVERY_SECOND,
  );
  const { run: release } = useAction(async (target: string) => {
    await send("DELETE", `holds/${encodeURIComponent(target)}`);
    reload();
  });
  return data?.holds
    .filter(({ target }) => target)
    .map(({ target, until, reason }) => (
      <Notice key={target} tone="warn">
        <strong>{target}</strong> is on hold{until && ` until ${formatTime(until)}`}
        {reason && `: ${reason}`}.{" "}
        <button type="button" className="as-link" onClick={() => release(target)}>
          Release
        </button>
      </Notice>
    ));
}

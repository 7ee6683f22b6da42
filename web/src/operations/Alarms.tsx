import { BellOff, Check, CircleCheck } from "lucide-react";
import { useState } from "react";
import { get, post } from "../api/client";
import { useAction } from "../api/useAction";
import { EVERY_SECOND, useLoaded } from "../api/useLoaded";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Empty } from "../ui/Empty";
import { Field } from "../ui/Field";
import { formatTime } from "../ui/format";
import { Failure } from "../ui/Mistakes";
import { Card } from "../ui/Page";
import { Table } from "../ui/Table";
import { Outcome, State, Subject, Values, When } from "./cells";
import type { AlarmChange, RaisedAlarm } from "./shapes";
import { Why } from "./Why";

const LENGTHS = ["15 min", "1 hr", "8 hr", "1 day", "7 days"];

const subjectOf = ({ alarm, key }: RaisedAlarm) => (key == null ? alarm : `${alarm}/${key}`);

function outcomeOf({ shelved_until, shelved_for, acknowledged }: RaisedAlarm) {
  if (!shelved_until) return { status: acknowledged ? "acknowledged" : "raised" };
  const reason = [`until ${formatTime(shelved_until)}`, shelved_for].filter(Boolean).join(": ");
  return { status: "shelved", reason };
}

export function Alarms() {
  const { data, error, reload } = useLoaded(
    (signal) =>
      get<{ count: number; raised: RaisedAlarm[]; changes: AlarmChange[] }>("alarms", signal),
    "alarms",
    EVERY_SECOND,
  );
  const [explained, explain] = useState<string>();
  const [shelving, setShelving] = useState<RaisedAlarm>();
  const { run: order } = useAction(async (verb: string, of: RaisedAlarm, more: object = {}) => {
    await post(`alarms/${encodeURIComponent(of.alarm)}/${verb}`, { key: of.key, ...more });
    setShelving(undefined);
    reload();
  });
  if (!data) return <Failure error={error} />;

  const buttons = (alarm: RaisedAlarm) => (
    <div className="row ending">
      {!alarm.acknowledged && (
        <Button icon={Check} onClick={() => order("acknowledge", alarm)}>
          Acknowledge
        </Button>
      )}
      {alarm.shelved_until ? (
        <Button onClick={() => order("unshelve", alarm)}>Unshelve</Button>
      ) : (
        <Button icon={BellOff} onClick={() => setShelving(alarm)}>
          Shelve
        </Button>
      )}
      <Button onClick={() => explain(subjectOf(alarm))}>Why</Button>
    </div>
  );
  const isCut = data.count > data.raised.length;
  return (
    <>
      <Card
        title="Raised now"
        flush
        actions={
          isCut && (
            <span className="muted">
              The first {data.raised.length} of {data.count.toLocaleString("en")}
            </span>
          )
        }
      >
        {data.count ? (
          <Table
            items={data.raised}
            keyOf={subjectOf}
            columns={[
              { title: "Alarm", cell: (each) => <Subject name={each.alarm} of={each.key} /> },
              { title: "State", cell: (each) => <Outcome of={outcomeOf(each)} /> },
              { title: "Raised", cell: (each) => <When time={each.since} ago /> },
              { title: "Values", cell: (each) => <Values of={each.evidence} beside={each.key} /> },
              { title: "", cell: buttons },
            ]}
          />
        ) : (
          <Empty icon={CircleCheck} title="No alarm is raised">
            One appears here within a second, and stays until it clears.
          </Empty>
        )}
      </Card>
      {data.changes.length > 0 && (
        <Card title="Latest changes" flush>
          <Table
            items={data.changes}
            keyOf={(_, index) => index}
            columns={[
              { title: "Time", cell: (each) => <When time={each.time} /> },
              { title: "Alarm", cell: (each) => <Subject name={each.alarm} of={each.key} /> },
              { title: "Change", cell: (each) => <State of={each.state} /> },
              { title: "Values", cell: (each) => <Values of={each.evidence} beside={each.key} /> },
            ]}
          />
        </Card>
      )}
      {explained && <Why subject={explained} onClose={() => explain(undefined)} />}
      {shelving && (
        <Shelving
          subject={subjectOf(shelving)}
          onShelve={(terms) => order("shelve", shelving, terms)}
          onClose={() => setShelving(undefined)}
        />
      )}
    </>
  );
}

interface ShelvingProps {
  subject: string;
  onShelve: (terms: { length: string; reason: string | null }) => void;
  onClose: () => void;
}

function Shelving({ subject, onShelve, onClose }: ShelvingProps) {
  const [length, setLength] = useState("1 hr");
  const [reason, setReason] = useState("");
  const footer = (
    <>
      <Button onClick={onClose}>Cancel</Button>
      <Button look="primary" onClick={() => onShelve({ length, reason: reason || null })}>
        Shelve
      </Button>
    </>
  );
  return (
    <Dialog title={`Shelve ${subject}`} footer={footer} onClose={onClose}>
      <p className="muted">
        For this time it is not counted, and its actions are suppressed. Those for when it clears
        are still sent.
      </p>
      <Field label="For">
        <select value={length} onChange={(event) => setLength(event.target.value)}>
          {LENGTHS.map((each) => (
            <option key={each}>{each}</option>
          ))}
        </select>
      </Field>
      <Field label="Reason">
        <input
          data-autofocus
          maxLength={500}
          placeholder="The sensor is being replaced"
          value={reason}
          onChange={(event) => setReason(event.target.value)}
        />
      </Field>
    </Dialog>
  );
}

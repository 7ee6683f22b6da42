import { Cpu } from "lucide-react";
import { useState } from "react";
import { get } from "../api/client";
import type { Row } from "../api/shapes";
import { useLoaded } from "../api/useLoaded";
import { Badge } from "../ui/Badge";
import { Empty } from "../ui/Empty";
import { counted } from "../ui/format";
import { Failure } from "../ui/Mistakes";
import { Card } from "../ui/Page";
import { Table } from "../ui/Table";
import { Values, When } from "./cells";

interface Device {
  name: string;
  actions: string[];
  count: number;
  instances: { id: string; seen: string | null; values: Row }[];
}

const SHOWN = 50;

export function Devices() {
  const [search, setSearch] = useState("");
  const query = new URLSearchParams({ search, limit: String(SHOWN) });
  const { data, error } = useLoaded(
    (signal) => get<{ devices: Device[] }>(`devices?${query}`, signal),
    search,
    { every: 2000, after: search ? 200 : 0 },
  );
  if (!data) return <Failure error={error} />;
  const shown = data.devices.filter(({ count }) => count || !search);
  return (
    <>
      <div className="row">
        <input
          type="search"
          aria-label="Find a device"
          placeholder="Find a device"
          value={search}
          onChange={(event) => setSearch(event.target.value)}
        />
        <span className="muted">Those that have been silent for longest come first.</span>
      </div>
      {shown
        .sort((first, second) => Math.sign(second.count) - Math.sign(first.count))
        .map((device) => (
          <Kind key={device.name} of={device} />
        ))}
      {!shown.length && (
        <Empty icon={Cpu} title={search ? "No device has that in its name" : "No devices yet"}>
          Devices are learnt from a design, or from the column of a live input that names the
          sender, such as the {"{sensor}"} of a topic.
        </Empty>
      )}
    </>
  );
}

function Kind({ of: { name, actions, count, instances } }: { of: Device }) {
  const summary = (
    <span className="muted">
      {actions.length > 0 && `Takes ${actions.join(", ")} · `}
      {count > instances.length && `${instances.length} of `}
      {counted(count, "device")}
    </span>
  );
  return (
    <Card title={name} flush actions={summary}>
      {count ? (
        <div className="devices">
          <Table
            items={instances}
            keyOf={(each) => each.id}
            columns={[
              { title: "Device", cell: (each) => <strong>{each.id}</strong> },
              {
                title: "Last seen",
                cell: ({ seen }) =>
                  seen ? <When time={seen} ago /> : <Badge tone="warn">never</Badge>,
              },
              { title: "Latest values", cell: (each) => <Values of={each.values} /> },
            ]}
          />
        </div>
      ) : (
        <p className="muted padded">None has been heard from, and none is declared.</p>
      )}
    </Card>
  );
}

import { History, Undo2 } from "lucide-react";
import { useState } from "react";
import { get, post } from "../api/client";
import { refreshStatus, useStatus } from "../api/status";
import { useRefusal } from "../api/useAction";
import { useLoaded } from "../api/useLoaded";
import { saveAll } from "../project/documents";
import { refreshFiles } from "../project/files";
import { Badge } from "../ui/Badge";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Empty } from "../ui/Empty";
import { formatTime } from "../ui/format";
import { Failure } from "../ui/Mistakes";
import { Notice } from "../ui/Notice";
import { Card, Page } from "../ui/Page";
import { Table, type TableColumn } from "../ui/Table";
import { toast } from "../ui/toasts";

interface Version {
  version: number;
  time: string;
  note: string | null;
  running: boolean;
}

export function Versions() {
  const deployed = useStatus(({ status }) => status?.version);
  const { data, error } = useLoaded(
    (signal) => get<{ versions: Version[] }>("versions", signal),
    deployed,
  );
  const [wanted, setWanted] = useState<number>();
  const columns: TableColumn<Version>[] = [
    { title: "Version", cell: ({ version }) => <strong>{version}</strong> },
    { title: "Deployed", cell: ({ time }) => formatTime(time) },
    { title: "Note", cell: ({ note }) => note },
    {
      title: "",
      number: true,
      cell: ({ version, running }) =>
        running ? (
          <Badge tone="good">current</Badge>
        ) : (
          <Button
            icon={Undo2}
            aria-label={`Roll back to version ${version}`}
            onClick={() => setWanted(version)}
          >
            Roll back
          </Button>
        ),
    },
  ];
  return (
    <Page title="Versions" about="Earlier deploys are kept, so that you can go back to one.">
      <Failure error={error} />
      <Card title="Deploys" flush>
        {data?.versions.length === 0 && (
          <Empty icon={History} title="Nothing has been deployed">
            Build a flow and press Deploy. It becomes version 1.
          </Empty>
        )}
        {!!data?.versions.length && (
          <Table columns={columns} items={data.versions} keyOf={({ version }) => version} />
        )}
      </Card>
      {wanted !== undefined && <RollBack version={wanted} onClose={() => setWanted(undefined)} />}
    </Page>
  );
}

function RollBack({ version, onClose }: { version: number; onClose: () => void }) {
  const changed = useStatus(({ status }) => status?.changed) ?? [];
  const rollBack = useRefusal(async () => {
    await saveAll();
    await post("rollback", { version, discard: changed.length > 0 });
    await Promise.all([refreshStatus(), refreshFiles()]);
    onClose();
    toast(`Rolled back to version ${version}.`);
  });
  const footer = (
    <>
      <Button onClick={onClose}>Cancel</Button>
      <Button
        look={changed.length ? "danger" : "primary"}
        busy={rollBack.busy}
        onClick={rollBack.run}
      >
        {changed.length ? "Discard changes and roll back" : "Roll back"}
      </Button>
    </>
  );
  return (
    <Dialog title={`Roll back to version ${version}`} footer={footer} onClose={onClose}>
      <p>The project's files go back to what they were then, and are deployed.</p>
      {changed.length > 0 && (
        <Notice tone="warn">
          Changes that were never deployed will be lost, in {changed.join(", ")}.
        </Notice>
      )}
      <Failure error={rollBack.error} />
    </Dialog>
  );
}

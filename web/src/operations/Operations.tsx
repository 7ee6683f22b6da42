import { useStatus } from "../api/status";
import { go, useRoute } from "../shell/route";
import { Badge } from "../ui/Badge";
import { formatCount } from "../ui/format";
import { Page } from "../ui/Page";
import { Tabs } from "../ui/Tabs";
import { Actions } from "./Actions";
import { Alarms } from "./Alarms";
import { Devices } from "./Devices";
import { History } from "./History";
import { Live } from "./Live";
import { SetAside } from "./SetAside";
import { StopAll } from "./StopAll";

const TABS = [
  { key: "live", title: "Live", Content: Live },
  { key: "alarms", title: "Alarms", Content: Alarms },
  { key: "actions", title: "Actions", Content: Actions },
  { key: "devices", title: "Devices", Content: Devices },
  { key: "rejected", title: "Rejected and late", Content: SetAside },
  { key: "history", title: "History", Content: History },
] as const;

export function Operations() {
  const status = useStatus((state) => state.status);
  const chosen = useRoute().parts[1];
  const { key: current, Content } = TABS.find(({ key }) => key === chosen) ?? TABS[0];
  const counts: Record<string, number | undefined> = {
    alarms: status?.raised,
    rejected: status?.inputs.reduce((sum, { counts }) => sum + counts.rejected + counts.late, 0),
  };
  const tabs = TABS.map(({ key, title }) => ({
    key,
    label: (
      <>
        {title}
        {!!counts[key] && (
          <Badge tone={key === "alarms" ? "bad" : "warn"}>{formatCount(counts[key])}</Badge>
        )}
      </>
    ),
  }));
  return (
    <Page title="Operations" about="What the deployed program sees and does." actions={<StopAll />}>
      <Tabs tabs={tabs} current={current} onChange={(key) => go(["operations", key])} />
      <Content />
    </Page>
  );
}

import { go, useRoute } from "../shell/route";
import { Page } from "../ui/Page";
import { Tabs } from "../ui/Tabs";
import "./backtest.css";
import { Engines } from "./Engines";
import { Models } from "./Models";
import { Past } from "./Past";

const TABS = [
  { key: "past", label: "Over the past", Content: Past },
  { key: "models", label: "Models", Content: Models },
  { key: "spark", label: "Spark and export", Content: Engines },
] as const;

export function Backtest() {
  const chosen = useRoute().parts[1];
  const { key: current, Content } = TABS.find(({ key }) => key === chosen) ?? TABS[0];
  return (
    <Page title="Backtest" about="Try the draft before it is deployed. Nothing here is sent.">
      <Tabs tabs={[...TABS]} current={current} onChange={(key) => go(["backtest", key])} />
      <Content />
    </Page>
  );
}

import { go, useRoute } from "../shell/route";
import { Page } from "../ui/Page";
import { Tabs } from "../ui/Tabs";
import "./backtest.css";
import { Engines } from "./Engines";
import { Past } from "./Past";

const TABS = [
  { key: "past", label: "Over the past" },
  { key: "spark", label: "Spark and export" },
];

export function Backtest() {
  const current = useRoute().parts[1] === "spark" ? "spark" : "past";
  return (
    <Page title="Backtest" about="Try the draft before it is deployed. Nothing here is sent.">
      <Tabs tabs={TABS} current={current} onChange={(key) => go(["backtest", key])} />
      {current === "past" ? <Past /> : <Engines />}
    </Page>
  );
}

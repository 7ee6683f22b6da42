import { Page } from "../ui/Page";

export function Backtest() {
  return <Page title="Backtest">{null}</Page>;
}

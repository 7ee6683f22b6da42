import { Page } from "../ui/Page";

export function Operations() {
  return <Page title="Operations">{null}</Page>;
}

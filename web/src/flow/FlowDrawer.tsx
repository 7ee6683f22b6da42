import { useState } from "react";
import { useStatus } from "../api/status";
import { Drawer } from "../project/Drawer";
import { Preview } from "../project/Preview";
import { soleNode, useEditing } from "./editing";
import { upstreamOf } from "./model";
import { Running } from "./Running";
import { TestRows } from "./TestRows";

export function FlowDrawer() {
  const editing = useEditing();
  const { flow } = editing;
  const [current, setCurrent] = useState("");
  const node = soleNode(editing);
  const deployed = useStatus(({ status }) => Boolean(node && status?.nodes[node]));
  // An address is left out, so that nothing connects to one that is half typed.
  const basis = [...upstreamOf(flow, node ?? "")].map((name) => {
    const { inputs, settings } = flow.nodes[name] ?? {};
    return [inputs, { ...settings, url: null }];
  });
  const tabs = [
    {
      key: "preview",
      label: "Preview",
      body: node ? (
        <Preview key={node} stream={node} basis={basis} />
      ) : (
        <p className="muted">Select a node to see the rows that it would give.</p>
      ),
    },
    { key: "test", label: "Test", body: <TestRows /> },
    {
      key: "running",
      label: "Running",
      body:
        node && deployed ? (
          <Running key={node} node={node} />
        ) : (
          <p className="muted">Select a deployed node to watch its rows go by.</p>
        ),
    },
  ];
  return <Drawer tabs={tabs} current={current} onChange={setCurrent} />;
}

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
  const basis =
    node &&
    [...upstreamOf(flow, node)].map((name) => [
      flow.nodes[name]?.inputs,
      flow.nodes[name]?.settings,
    ]);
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

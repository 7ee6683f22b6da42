import "@xyflow/react/dist/base.css";
import "./flow.css";
import { ReactFlowProvider } from "@xyflow/react";
import { useEffect, useMemo, useState } from "react";
import { useLoaded } from "../api/useLoaded";
import { useCheck } from "../project/check";
import { FileBar } from "../project/FileBar";
import { href, useRoute } from "../shell/route";
import { Failure } from "../ui/Mistakes";
import { Canvas } from "./Canvas";
import { type Catalogue, loadCatalogue } from "./catalogue";
import { type Editing, EditingContext } from "./editing";
import { FlowDrawer } from "./FlowDrawer";
import { record } from "./history";
import { Inspector } from "./Inspector";
import type { Flow } from "./model";
import { Palette } from "./Palette";
import { withAllPlaced } from "./placing";
import { UNCHECKED } from "./report";
import { Tools } from "./Tools";

interface Props {
  path: string;
  flow: Flow;
}

export function FlowEditor(props: Props) {
  const { data, error } = useLoaded(loadCatalogue, "catalogue");
  if (!data)
    return (
      <section className="work padded">
        <Failure error={error} />
      </section>
    );
  return (
    <ReactFlowProvider>
      <Editor {...props} catalogue={data} />
    </ReactFlowProvider>
  );
}

function namesElsewhere(path: string): string[] {
  const { streams = {}, flows = {} } = useCheck.getState().report ?? {};
  const own = flows[path]?.nodes ?? {};
  const all = [streams, ...Object.values(flows).map(({ nodes }) => nodes)].flatMap(Object.keys);
  return all.filter((name) => !Object.hasOwn(own, name));
}

function Editor({ path, flow: written, catalogue }: Props & { catalogue: Catalogue }) {
  const report = useCheck((checked) => checked.report?.flows[path]) ?? UNCHECKED;
  const flow = useMemo(() => withAllPlaced(written, catalogue), [written, catalogue]);
  const [selected, select] = useState<string[]>([]);
  const editing = useMemo<Editing>(
    () => ({
      path,
      flow,
      catalogue,
      report,
      selected,
      select,
      change: (changed, gesture) => record(path, written, changed, gesture),
      takenNames: () => [...Object.keys(flow.nodes), ...namesElsewhere(path)],
    }),
    [path, flow, written, catalogue, report, selected],
  );

  const linked = useRoute().query.get("node");
  useEffect(() => {
    if (!linked) return;
    select([linked]);
    location.replace(href(["build", path]));
  }, [linked, path]);

  return (
    <EditingContext value={editing}>
      <Palette />
      <section className="work">
        <FileBar path={path}>
          <Tools written={written} />
        </FileBar>
        <div className="split">
          <div className="split-main">
            <Canvas />
            <FlowDrawer />
          </div>
          <Inspector />
        </div>
      </section>
    </EditingContext>
  );
}

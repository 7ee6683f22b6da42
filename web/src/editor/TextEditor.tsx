import { Network } from "lucide-react";
import { useEffect, useMemo, useState } from "react";
import { useCheck } from "../project/check";
import { Drawer } from "../project/Drawer";
import { edit } from "../project/documents";
import { FileBar } from "../project/FileBar";
import type { FileKind } from "../project/files";
import { Preview } from "../project/Preview";
import { href, useRoute } from "../shell/route";
import { IconButton } from "../ui/Button";
import { Notice } from "../ui/Notice";
import { Code } from "./Code";
import { inFile } from "./completion";
import { Graph } from "./Graph";

const FIRST_WORDS: Partial<Record<FileKind, string>> = {
  sql: "CREATE STREAM readings (ts TIMESTAMP, sensor STRING, value DOUBLE)\nWITH (url = 'mqtt://localhost/plant/{sensor}');",
  design: "alarm Overheat { from readings per sensor when value > 90 for 5 min }",
  settings: 'timezone = "Europe/London"',
};

/** The mistakes of a file, while they are about the very text that is shown. */
function useMarks(path: string, text: string) {
  const { report, of } = useCheck();
  const current = of[path]?.content === text;
  return useMemo(() => {
    if (!current) return undefined;

    return report?.diagnostics
      .filter(({ file }) => file === path)
      .map(({ start, end, message, hint }) => ({
        from: start ?? 0,
        to: end ?? 0,
        message: [message, hint].filter(Boolean).join("\n"),
      }));
  }, [report, current, path]);
}

export function TextEditor({ path, kind, text }: { path: string; kind: FileKind; text: string }) {
  const isProgram = kind === "sql" || kind === "design";
  const [graphShown, setGraphShown] = useState(true);
  const [drawer, setDrawer] = useState("");
  const [stream, setStream] = useState<string>();
  const [goTo, setGoTo] = useState<{ line: number }>();

  const marks = useMarks(path, text);

  const linked = Number(useRoute().query.get("line"));
  useEffect(() => {
    if (!(linked >= 1)) return;
    setGoTo({ line: Math.floor(linked) });
    location.replace(href(["build", path]));
  }, [linked, path]);

  const preview = {
    key: "preview",
    label: "Preview",
    body: stream ? (
      <Preview key={stream} stream={stream} />
    ) : (
      <p className="muted">Select a stream in the graph to see the rows that it would give.</p>
    ),
  };

  return (
    <section className="work">
      <FileBar path={path}>
        {kind !== "flow" && (
          <IconButton
            icon={Network}
            label={graphShown ? "Hide the graph" : "Show the graph"}
            onClick={() => setGraphShown(!graphShown)}
          />
        )}
      </FileBar>
      {kind === "flow" && (
        <div className="banners">
          <Notice tone="warn">
            This file is not shaped like a flow, so it is shown as text. Mend it here and reload the
            page.
          </Notice>
        </div>
      )}
      <div className="split">
        <Code
          shape="file"
          language={kind}
          label={path}
          placeholder={FIRST_WORDS[kind]}
          text={text}
          marks={marks}
          goTo={goTo}
          onChange={(typed) => edit(path, typed)}
          complete={isProgram ? inFile(path) : undefined}
        />
        {graphShown && kind !== "flow" && (
          <Graph path={path} whole={!isProgram} onSelect={setStream} />
        )}
      </div>
      <Drawer tabs={[preview]} current={drawer} onChange={setDrawer} />
    </section>
  );
}

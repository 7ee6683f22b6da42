import { BellRing, Database, Sheet, Workflow } from "lucide-react";
import { useAction } from "../api/useAction";
import { EMPTY_FLOW, type Flow } from "../flow/model";
import { go } from "../shell/route";
import { createFile } from "./files";

const ALARM: Flow = {
  ...EMPTY_FLOW,
  nodes: { readings: { type: "mqtt_in" }, alarm: { type: "alarm", inputs: { in: ["readings"] } } },
};
const FROM_FILE: Flow = { ...EMPTY_FLOW, nodes: { readings: { type: "file_in" } } };

const STARTS = [
  {
    Icon: BellRing,
    title: "An alarm on an MQTT topic",
    about: "Two nodes, already wired. Give the topic, and say what is too much.",
    path: "main.flow.json",
    content: ALARM,
  },
  {
    Icon: Sheet,
    title: "A flow over a file",
    about: "Read a CSV, JSON or Parquet file from the project's folder.",
    path: "main.flow.json",
    content: FROM_FILE,
  },
  {
    Icon: Workflow,
    title: "An empty flow",
    about: "Drag nodes onto the canvas, and wire them as you like.",
    path: "main.flow.json",
    content: EMPTY_FLOW,
  },
  {
    Icon: Database,
    title: "SQL",
    about: "Write queries, with their mistakes and their graph as you type.",
    path: "main.sql",
    content: "",
  },
];

export function Welcome() {
  const start = useAction(async ({ path, content }: (typeof STARTS)[number]) => {
    await createFile(path, content);
    go(["build", path], content === ALARM || content === FROM_FILE ? { node: "readings" } : {});
  });
  return (
    <section className="work">
      <div className="welcome stack">
        <div>
          <h1>What would you like to build?</h1>
          <p className="muted">
            Whatever you make is a file in the project's folder. Nothing runs until you deploy it.
          </p>
        </div>
        <div className="choices">
          {STARTS.map((each) => (
            <button
              key={each.title}
              type="button"
              disabled={start.busy}
              onClick={() => start.run(each)}
            >
              <strong className="row">
                <each.Icon />
                {each.title}
              </strong>
              <span className="muted">{each.about}</span>
            </button>
          ))}
        </div>
      </div>
    </section>
  );
}

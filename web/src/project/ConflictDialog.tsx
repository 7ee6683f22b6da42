import { useAction } from "../api/useAction";
import { mergeFlows } from "../flow/merge";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import {
  type Content,
  type OpenDocument,
  type Stored,
  settle,
  takeTheirs,
  useDocuments,
} from "./documents";

export function ConflictDialog() {
  const path = useDocuments((all) => Object.keys(all).find((each) => all[each]?.conflict));
  const document = useDocuments((all) => (path ? all[path] : undefined));
  if (!path || !document?.conflict) return null;
  return <Conflict path={path} document={document} theirs={document.conflict} />;
}

interface Props {
  path: string;
  document: OpenDocument;
  theirs: Stored | "deleted";
}

function Conflict({ path, document, theirs }: Props) {
  const save = useAction((content: Content) => settle(path, content, theirs));
  const deleted = theirs === "deleted";
  const merged = deleted
    ? undefined
    : merge(document.stored.content, document.content, theirs.content);
  const footer = (
    <>
      <Button onClick={() => takeTheirs(path, theirs)}>Drop my changes</Button>
      <Button busy={save.busy} onClick={() => save.run(document.content)}>
        {deleted ? "Create it again" : "Replace theirs with mine"}
      </Button>
      {merged && (
        <Button look="primary" onClick={() => save.run(merged)}>
          Keep both
        </Button>
      )}
    </>
  );
  return (
    <Dialog
      title={`Someone else ${deleted ? "deleted" : "changed"} ${path}`}
      width={deleted || merged ? 560 : 940}
      footer={footer}
    >
      <p>
        That was after you opened it, so your changes have not been saved.
        {merged && " You changed different nodes, so both sets of changes can be kept."}
      </p>
      {!deleted && !merged && (
        <div className="versus">
          <Side title="Theirs" content={theirs.content} other={document.content} />
          <Side title="Mine" content={document.content} other={theirs.content} />
        </div>
      )}
    </Dialog>
  );
}

function merge(base: Content, mine: Content, theirs: Content) {
  if (typeof base === "string" || typeof mine === "string" || typeof theirs === "string")
    return undefined;
  return mergeFlows(base, mine, theirs);
}

const linesOf = (content: Content) =>
  (typeof content === "string" ? content : JSON.stringify(content.nodes, null, 2)).split("\n");

function Side({ title, content, other }: { title: string; content: Content; other: Content }) {
  const shared = new Set(linesOf(other));
  return (
    <section className="stack tight">
      <h3 className="caption">{title}</h3>
      <pre>
        {linesOf(content).map((line, number) => (
          <div key={number} data-tone={shared.has(line) ? undefined : "warn"}>
            {line || " "}
          </div>
        ))}
      </pre>
    </section>
  );
}

import "./project.css";
import { FileQuestion } from "lucide-react";
import { useEffect } from "react";
import { useLoaded } from "../api/useLoaded";
import { TextEditor } from "../editor/TextEditor";
import { FlowEditor } from "../flow/FlowEditor";
import { href, useRoute } from "../shell/route";
import { Empty } from "../ui/Empty";
import { Failure } from "../ui/Mistakes";
import { DataFile } from "./DataFile";
import { open, saveAll, useDocuments } from "./documents";
import { FileList } from "./FileList";
import { type FileKind, type ProjectFile, useFiles } from "./files";
import { Welcome } from "./Welcome";

const ORDER: FileKind[] = ["flow", "sql", "design", "python", "settings", "data"];

let lastOpened: string | undefined;

function saveOnShortcut(event: KeyboardEvent) {
  if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  saveAll().catch(() => {});
}

export function Build() {
  const path = useRoute().parts.slice(1).join("/");
  const listed = useFiles(({ files }) => files);
  const files = listed?.toSorted((a, b) => ORDER.indexOf(a.kind) - ORDER.indexOf(b.kind));
  const file = files?.find((each) => each.path === path);
  const first =
    files?.find((each) => each.path === lastOpened) ??
    files?.find(({ kind }) => ORDER.indexOf(kind) < 3);

  useEffect(() => {
    if (path) lastOpened = path;
    else if (first) location.replace(href(["build", first.path]));
  }, [path, first]);
  useEffect(() => {
    addEventListener("keydown", saveOnShortcut);
    return () => removeEventListener("keydown", saveOnShortcut);
  }, []);

  if (!files) return null;
  return (
    <main className="build">
      <FileList files={files} current={path} />
      {!path && !first && <Welcome />}
      {path && !file && (
        <section className="work">
          <Empty icon={FileQuestion} title={`There is no ${path}`}>
            Choose a file on the left.
          </Empty>
        </section>
      )}
      {file &&
        (file.kind === "data" ? (
          <DataFile key={path} path={path} />
        ) : (
          <Opened key={path} file={file} />
        ))}
    </main>
  );
}

function Opened({ file: { path, kind } }: { file: ProjectFile }) {
  const { error } = useLoaded(() => open(path), path);
  const content = useDocuments((all) => all[path]?.content);
  if (content === undefined)
    return (
      <section className="work padded">
        <Failure error={error} />
      </section>
    );
  if (typeof content !== "string") return <FlowEditor path={path} flow={content} />;
  return <TextEditor path={path} kind={kind} text={content} />;
}

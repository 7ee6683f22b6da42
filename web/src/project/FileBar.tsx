import { Check, FileX, Pencil } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useAction, useRefusal } from "../api/useAction";
import { go } from "../shell/route";
import { Badge } from "../ui/Badge";
import { Button, IconButton } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Field } from "../ui/Field";
import { Failure } from "../ui/Mistakes";
import { isUnsaved, saveAll, savesItself, useDocuments } from "./documents";
import { deleteFile, renameFile } from "./files";

/** The line above an open file: its name, whether it is saved, and its editor's tools. */
export function FileBar({ path, children }: { path: string; children?: ReactNode }) {
  const unsaved = useDocuments((all) => all[path] && isUnsaved(all[path]));
  const error = useDocuments((all) => all[path]?.error);
  const [asking, setAsking] = useState<"rename" | "delete">();
  const save = useAction(() => saveAll());
  const close = () => setAsking(undefined);
  return (
    <header className="file-bar row">
      <h1 className="clipped">{path}</h1>
      <span className="saved row grow muted small" role="status">
        {!unsaved && (
          <>
            <Check />
            Saved
          </>
        )}
        {unsaved && error && <Badge tone="bad">Not saved: {error.message}</Badge>}
        {unsaved &&
          !error &&
          (savesItself(path) ? "Saving…" : "Python is checked when you save it")}
      </span>
      {!savesItself(path) && (
        <Button disabled={!unsaved} busy={save.busy} onClick={save.run}>
          Save
        </Button>
      )}
      {children}
      <IconButton icon={Pencil} label="Rename this file" onClick={() => setAsking("rename")} />
      <IconButton icon={FileX} label="Delete this file" onClick={() => setAsking("delete")} />
      {asking === "rename" && <Rename path={path} onClose={close} />}
      {asking === "delete" && <Delete path={path} onClose={close} />}
    </header>
  );
}

interface Props {
  path: string;
  onClose: () => void;
}

function Rename({ path, onClose }: Props) {
  const [ending = ""] = /(\.flow)?\.\w+$/.exec(path) ?? [];
  const [name, setName] = useState(path.slice(0, -ending.length));
  const wanted = name.trim() + ending;
  const rename = useRefusal(() => renameFile(path, wanted).then(() => go(["build", wanted])));
  const footer = (
    <>
      <Button onClick={onClose}>Cancel</Button>
      <Button look="primary" type="submit" form="rename" disabled={!name.trim() || wanted === path}>
        Rename
      </Button>
    </>
  );
  return (
    <Dialog title={`Rename ${path}`} footer={footer} onClose={onClose}>
      <form
        id="rename"
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          rename.run();
        }}
      >
        <Field label="New name">
          <span className="row">
            <input
              className="grow"
              data-autofocus
              value={name}
              onChange={(event) => setName(event.target.value)}
            />
            <span className="mono muted">{ending}</span>
          </span>
        </Field>
        <Failure error={rename.error} />
      </form>
    </Dialog>
  );
}

function Delete({ path, onClose }: Props) {
  const remove = useAction(async () => {
    await deleteFile(path);
    go(["build"]);
  });
  const footer = (
    <>
      <Button onClick={onClose}>Cancel</Button>
      <Button look="danger" busy={remove.busy} onClick={remove.run}>
        Delete
      </Button>
    </>
  );
  return (
    <Dialog title={`Delete ${path}?`} footer={footer} onClose={onClose}>
      <p>It is removed from the project's folder. What it deployed runs until the next deploy.</p>
    </Dialog>
  );
}

import { Check, FileX } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useAction } from "../api/useAction";
import { go } from "../shell/route";
import { Badge } from "../ui/Badge";
import { Button, IconButton } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { isUnsaved, useDocuments } from "./documents";
import { deleteFile } from "./files";

/** The line above an open file: its name, whether it is saved, and its editor's tools. */
export function FileBar({ path, children }: { path: string; children?: ReactNode }) {
  const unsaved = useDocuments((all) => all[path] && isUnsaved(all[path]));
  const error = useDocuments((all) => all[path]?.error);
  const [deleting, setDeleting] = useState(false);
  const remove = useAction(async () => {
    await deleteFile(path);
    go(["build"]);
  });
  const footer = (
    <>
      <Button onClick={() => setDeleting(false)}>Cancel</Button>
      <Button look="danger" busy={remove.busy} onClick={remove.run}>
        Delete
      </Button>
    </>
  );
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
        {unsaved && (error ? <Badge tone="bad">Not saved: {error.message}</Badge> : "Saving…")}
      </span>
      {children}
      <IconButton icon={FileX} label="Delete this file" onClick={() => setDeleting(true)} />
      {deleting && (
        <Dialog title={`Delete ${path}?`} footer={footer} onClose={() => setDeleting(false)}>
          <p>
            It is removed from the project's folder. What it deployed runs until the next deploy.
          </p>
        </Dialog>
      )}
    </header>
  );
}

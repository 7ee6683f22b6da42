import { Plus } from "lucide-react";
import { useState } from "react";
import { useShallow } from "zustand/shallow";
import { useStatus } from "../api/status";
import { href } from "../shell/route";
import { Badge } from "../ui/Badge";
import { IconButton } from "../ui/Button";
import { counted } from "../ui/format";
import { useCheck } from "./check";
import type { ProjectFile } from "./files";
import { FILE_ICONS } from "./kinds";
import { NewFileDialog } from "./NewFileDialog";

export function FileList({ files, current }: { files: ProjectFile[]; current?: string }) {
  const [creating, setCreating] = useState(false);
  const diagnostics = useCheck(({ report }) => report?.diagnostics) ?? [];
  const changed = useStatus(useShallow(({ status }) => status?.changed ?? []));
  return (
    <nav className="files" aria-label="Files">
      <header className="row">
        <h2 className="caption grow">Files</h2>
        <IconButton icon={Plus} label="New file" onClick={() => setCreating(true)} />
      </header>
      <ul className="plain">
        {files.map(({ path, kind }) => {
          const Icon = FILE_ICONS[kind];
          const mistakes = diagnostics.filter(({ file }) => file === path).length;
          return (
            <li key={path}>
              <a
                className="row"
                href={href(["build", path])}
                title={path}
                aria-current={path === current ? "page" : undefined}
              >
                <Icon />
                <span className="grow clipped">{path}</span>
                {mistakes > 0 && (
                  <Badge tone="bad" title={counted(mistakes, "mistake")}>
                    {mistakes}
                  </Badge>
                )}
                {changed.includes(path) && <i title="Changed since the last deploy" />}
              </a>
            </li>
          );
        })}
      </ul>
      {files.length === 0 && <p className="muted small">The project's folder is empty.</p>}
      {creating && <NewFileDialog onClose={() => setCreating(false)} />}
    </nav>
  );
}

/** The project's folder, which git and other editors may change too. */

import { create } from "zustand";
import { get, send } from "../api/client";
import {
  addressOf,
  type Content,
  close,
  isUnsaved,
  open,
  saveAll,
  useDocuments,
} from "./documents";

export type FileKind = "flow" | "sql" | "design" | "python" | "settings" | "data";

export interface ProjectFile {
  path: string;
  kind: FileKind;
  size: number;
  version: string | null;
  deployed: boolean;
}

export const useFiles = create<{ files?: ProjectFile[] }>(() => ({}));

export async function refreshFiles() {
  const known = Object.entries(useDocuments.getState());
  const { files } = await get<{ files: ProjectFile[] }>("files");
  if (JSON.stringify(files) !== JSON.stringify(useFiles.getState().files))
    useFiles.setState({ files });
  for (const [path, document] of known) {
    if (isUnsaved(document) || useDocuments.getState()[path] !== document) continue;
    const listed = files.find((file) => file.path === path);
    if (!listed) close(path);
    else if (listed.version !== document.stored.version) await open(path);
  }
  return files;
}

export async function createFile(path: string, content: Content) {
  await send("PUT", addressOf(path), { text: content, version: null });
  await refreshFiles();
}

export async function deleteFile(path: string) {
  await saveAll();
  const version = useDocuments.getState()[path]?.stored.version ?? "";
  await send("DELETE", `${addressOf(path)}?${new URLSearchParams({ version })}`);
  await refreshFiles();
}

/** The copy is made first, so that a failure on the way loses nothing. */
export async function renameFile(path: string, wanted: string) {
  await saveAll();
  await createFile(wanted, useDocuments.getState()[path]?.content ?? "");
  await deleteFile(path);
}

import { Cpu, Database, FileCode, type LucideIcon, Settings, Sheet, Workflow } from "lucide-react";
import type { FileKind } from "./files";

export const FILE_ICONS: Record<FileKind, LucideIcon> = {
  flow: Workflow,
  sql: Database,
  design: Cpu,
  python: FileCode,
  settings: Settings,
  data: Sheet,
};

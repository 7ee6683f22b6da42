/** Checks the project whenever it changes, saved or not. */

import { create } from "zustand";
import { ApiError, post } from "../api/client";
import type { Column, Diagnostic, Nature } from "../api/shapes";
import type { FlowReport } from "../flow/report";
import { toast } from "../ui/toasts";
import { draft, isUnsaved, type OpenDocument, savesItself, useDocuments } from "./documents";
import { useFiles } from "./files";

export interface CheckReport {
  ok: boolean;
  diagnostics: Diagnostic[];
  streams: Record<string, { columns: Column[]; time: string | null; nature: Nature }>;
  flows: Record<string, FlowReport>;
}

interface Checked {
  report?: CheckReport;
  /** The documents as they were when `report` was asked for. */
  of: Record<string, OpenDocument>;
  /** Counts the reports, for what must follow each of them. */
  round: number;
}

const PAUSE = 150;
const RETRY = 3000;

export const useCheck = create<Checked>(() => ({ of: {}, round: 0 }));

let pause: ReturnType<typeof setTimeout>;
let asking = false;
let outdated = false;

async function check() {
  outdated = asking;
  if (asking) return;
  asking = true;
  const of = Object.fromEntries(
    Object.entries(useDocuments.getState()).filter(
      ([path, each]) => savesItself(path) || !isUnsaved(each),
    ),
  );
  try {
    const report = await post<CheckReport>("check", draft());
    useCheck.setState(({ round }) => ({ report, of, round: round + 1 }));
  } catch (error) {
    if (error instanceof ApiError) toast(`The check failed: ${error.message}`, "bad");
    else checkAfter(RETRY);
  }
  asking = false;
  if (outdated) await check();
}

function checkAfter(milliseconds: number) {
  clearTimeout(pause);
  pause = setTimeout(check, milliseconds);
}

useFiles.subscribe(() => checkAfter(PAUSE));
useDocuments.subscribe((now, before) => {
  if (Object.keys(now).some((path) => now[path]?.content !== before[path]?.content))
    checkAfter(PAUSE);
});

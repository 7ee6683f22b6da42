import { create } from "zustand";
import { get } from "./client";
import type { Diagnostic } from "./shapes";

interface Link {
  name: string;
  connected: boolean | null;
  lag: number | null;
  error: string | null;
}

type Count = "read" | "accepted" | "rejected" | "filtered" | "duplicate" | "late";

export interface NodeActivity {
  rows: number;
  rate: number;
  lag: number | null;
  raised?: number;
  errors: number;
  error: string | null;
}

export interface Status {
  project: string;
  state: "idle" | "starting" | "running" | "finished" | "failed";
  version: number | null;
  changed: string[];
  diagnostics: Diagnostic[];
  problems: string[];
  untrained: string[];
  actions_stopped: boolean;
  raised: number;
  unacknowledged: number;
  dry_run: boolean;
  inputs: (Link & { counts: Record<Count, number> })[];
  outputs: (Link & { kind: string; waiting: number; delivered: number })[];
  nodes: Record<string, NodeActivity>;
}

export const useStatus = create<{ status?: Status; unreachable: boolean }>(() => ({
  unreachable: false,
}));

export async function refreshStatus() {
  try {
    useStatus.setState({ status: await get<Status>("status"), unreachable: false });
  } catch {
    useStatus.setState({ unreachable: true });
  }
}

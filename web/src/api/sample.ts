import { post } from "./client";
import type { RowTable } from "./shapes";

export interface Sample extends RowTable {
  time: string | null;
  live: boolean;
  declaration: string;
  rejected: number;
  first_cause: string | null;
}

interface Source {
  url: string;
  settings?: Record<string, unknown>;
  limit?: number;
  seconds?: number;
}

/** The first rows of a file or a topic, and the columns that they suggest. */
export const sample = (source: Source, signal?: AbortSignal) =>
  post<Sample>("sample", source, signal);

import type { Command } from "../operations/shapes";
import type { Period } from "../ui/Chart";

export interface Lane {
  version: string;
  spans: Period[];
  sent: number[];
  held: number[];
}

export interface Panel {
  rule: string;
  key: string | null;
  curves: { name: string; limits: number[]; times: number[]; values: number[] }[];
  lanes: Lane[];
}

export interface Totals {
  raises: number;
  time_in_alarm: number;
  actions: number;
  held_back: number;
}

export interface Outcome {
  versions: string[];
  period: Period | null;
  counts: { read: number; rejected: number };
  summary: (Totals & { rule: string; version: string })[];
  panels: Panel[];
  subjects: number;
  actions: Command[];
  differences: (Command & { change: string })[];
  added: number;
  removed: number;
}

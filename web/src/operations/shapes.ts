import type { Row } from "../api/shapes";

export interface RaisedAlarm {
  alarm: string;
  key: string | null;
  since: string;
  acknowledged: boolean;
  evidence: Row | null;
  shelved_until: string | null;
  shelved_for: string | null;
}

export interface AlarmChange {
  time: string;
  alarm: string;
  key: string | null;
  state: string;
  evidence: Row | null;
}

export interface Command {
  time: string;
  id: string;
  rule: string;
  target: string;
  action: string;
  args: Row | null;
  status: string;
  reason?: string | null;
}

export interface Holds {
  stopped: boolean;
  holds: { target: string; since: string; until: string | null; reason: string | null }[];
}

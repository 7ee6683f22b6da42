/** What a window does to a dozen made-up rows, spaced to suit its lengths. */

import { post } from "../api/client";
import type { Settings } from "../flow/model";
import { asList, asText } from "../forms/schema";
import { rowsOf, secondsOf } from "./durations";

export interface SampleRow {
  second: number;
  key: string;
}

export interface Report {
  second: number;
  /** The indexes of the rows that it covers. */
  members: number[];
  /** The time that it covers, where that is more than from its first row to its last. */
  span?: [number, number];
}

export interface Sketch {
  rows: SampleRow[];
  reports: Report[];
  /** The seconds between the axis's marks. */
  tick: number;
  /** When the content moves, if that is by time. */
  moves?: number;
  remark?: string;
}

/** Uneven, and with two pauses, as real rows are. The unit is a twelfth of the picture. */
const PLACES = [0.4, 1.2, 1.8, 2.6, 3.4, 5.6, 6.3, 7.2, 7.7, 10.2, 10.8, 11.6];
const MARKED = [2, 5, 8, 11];

const sampleRows = (length: number, keyed: boolean): SampleRow[] =>
  PLACES.map((place, index) => ({
    second: Math.round((place * length * 1000) / 12) / 1000,
    key: keyed && MARKED.includes(index) ? "b" : "a",
  }));

/** The engine itself answers for a bracket window, whose rules are too fine to repeat here. */
export async function sketchBracket(
  settings: Settings,
  signal: AbortSignal,
): Promise<Sketch | undefined> {
  const [range = "", sync = "", evaluate = ""] = [
    settings.range,
    settings.sync,
    settings.evaluate,
  ].map((each) => asText(each).trim());
  const conditional = (text: string) => /^when\s/i.test(text);
  function spell(text: string) {
    if (conditional(text)) return "WHEN key = 'b'";
    if (rowsOf(text)) return `${rowsOf(text)} TUPLES`;
    if (/^(now|unbounded)$/i.test(text)) return text;
    const seconds = secondsOf(text);
    return seconds && `${seconds} second TIME`;
  }
  if (!spell(range) || [sync, evaluate].some((text) => text && !spell(text))) return undefined;
  const parted = asList(settings.by).length > 0;
  const marked = [sync, evaluate].some(conditional);
  const lengths = [range, sync, evaluate].flatMap((text) => secondsOf(text) ?? []);
  const tick = lengths.length ? Math.max(...lengths) : 20;
  const rows = sampleRows(3 * tick, parted || marked);
  // The engine would make every one of a great many reports.
  if (tick / Math.min(...lengths) > 1000) return undefined;
  const clauses = [
    `RANGE ${spell(range)}`,
    parted && "PARTITION BY key",
    sync && `SYNC ${spell(sync)}`,
    evaluate && `EVALUATE ${spell(evaluate)}`,
  ];
  const { reports } = await post<{ reports: Report[] }>(
    "window",
    { window: `[${clauses.filter(Boolean).join(" ")}]`, rows },
    signal,
  );
  const remark = marked
    ? "Square rows meet the condition."
    : parted
      ? "Square rows have another key."
      : undefined;
  return { rows, reports, tick, moves: secondsOf(sync), remark };
}

function spansOf(shape: string, size: number, every: number): [number, number][] {
  const step = shape === "tumble" ? size : every;
  const ends = Array.from(
    { length: Math.min(3000, Math.ceil((3 * size) / step)) },
    (_, index) => (index + 1) * step,
  );
  return ends.map((end) => [
    shape === "cumulate" ? Math.ceil(end / size - 1 - 1e-9) * size : end - size,
    end,
  ]);
}

function sessionsOf(rows: SampleRow[], gap: number): [number, number][] {
  const sessions: [number, number][] = [];
  for (const { second } of rows) {
    const last = sessions.at(-1);
    if (last && second <= last[1]) last[1] = second + gap;
    else sessions.push([second, second + gap]);
  }
  return sessions;
}

export function sketchFixed(settings: Settings): Sketch | undefined {
  const shape = asText(settings.shape ?? "tumble");
  const [size, every, gap] = [settings.size, settings.every, settings.gap].map((each) =>
    secondsOf(asText(each)),
  );
  const tick = shape === "session" ? gap && 3 * gap : size;
  if (!tick || (!every && ["hop", "cumulate"].includes(shape))) return undefined;
  const rows = sampleRows(3 * tick, false);
  const spans =
    shape === "session" ? sessionsOf(rows, tick / 3) : spansOf(shape, tick, every ?? tick);
  const reports = spans.map(
    ([start, end]): Report => ({
      second: end,
      span: [start, end],
      members: rows.flatMap(({ second }, index) =>
        start <= second && second < end ? [index] : [],
      ),
    }),
  );
  return { rows, tick, reports: reports.filter(({ members }) => members.length > 0) };
}

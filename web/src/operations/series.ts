/** From a stream's rows to the lines of a chart. */

import type { Column, Row } from "../api/shapes";
import { MOST_SERIES, type Series } from "../ui/Chart";
import { formatValue } from "../ui/format";

export interface Plotting {
  time: string;
  value: string;
  /** The column that tells the lines apart, or "" for one line. */
  by: string;
}

const named = (columns: Column[], type: RegExp) =>
  columns.filter((column) => type.test(column.type)).map((column) => column.name);

export const valuesOf = (columns: Column[]) =>
  named(columns, /^((BIG)?INT$|DOUBLE|DECIMAL|BOOLEAN)/);

export const keysOf = (columns: Column[]) => named(columns, /^(STRING|INT|BIGINT)$/);

/** What is most likely wanted, if the rows have a time and a number. */
export function usualPlotting(columns: Column[], own?: string | null): Plotting | undefined {
  const time = own ?? named(columns, /^TIMESTAMP/)[0];
  const value = named(columns, /^(DOUBLE|DECIMAL)/)[0] ?? valuesOf(columns)[0];
  return time && value ? { time, value, by: named(columns, /^STRING/)[0] ?? "" } : undefined;
}

/** The first few keys in order of name, so that a line keeps its colour, and how many there are. */
export function seriesOf(rows: Row[], { time, value, by }: Plotting) {
  const lines = new Map<string, Map<number, number>>();
  for (const row of rows) {
    const [second, number] = [Date.parse(String(row[time])) / 1000, Number(row[value] ?? NaN)];
    const label = by ? formatValue(row[by]) : value;
    if (Number.isFinite(second + number))
      lines.set(label, (lines.get(label) ?? new Map()).set(second, number));
  }
  const series = [...lines]
    .sort(([first], [second]) => first.localeCompare(second, "en", { numeric: true }))
    .slice(0, MOST_SERIES)
    .map(([label, line]): Series => {
      const points = [...line].sort(([first], [second]) => first - second);
      return { label, times: points.map(([x]) => x), values: points.map(([, y]) => y) };
    });
  return { series, count: lines.size };
}

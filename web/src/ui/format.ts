const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["min", 60],
  ["s", 1],
] as const;

export const formatCount = (count: number) => COMPACT.format(count);

export const formatTime = (time: string | number) => MOMENT.format(new Date(time));

export const counted = (count: number, noun: string) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function formatDuration(seconds: number): string {
  const unit = UNITS.find(([, length]) => seconds >= length);
  return unit ? `${Math.floor(seconds / unit[1])} ${unit[0]}` : `${Math.round(seconds * 1000)} ms`;
}

export function formatAgo(time: string | number): string {
  const seconds = (Date.now() - new Date(time).getTime()) / 1000;
  return seconds < 2 ? "just now" : `${formatDuration(seconds)} ago`;
}

export function formatValue(value: unknown): string {
  if (value == null) return "NULL";
  if (typeof value === "number" && !Number.isInteger(value)) return String(+value.toPrecision(10));
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

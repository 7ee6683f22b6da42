const UNITS: [RegExp, number][] = [
  [/^(ms|milli)/, 0.001],
  [/^s/, 1],
  [/^(m$|min)/, 60],
  [/^h/, 3600],
  [/^d/, 86400],
  [/^w/, 604800],
];

/** The seconds in "1 hr 30 min". Anything else, such as a parameter's name, gives undefined. */
export function secondsOf(text: string): number | undefined {
  if (!/^(\s*[\d.]+\s*[a-z]+)+\s*$/i.test(text)) return undefined;
  const parts = [...text.toLowerCase().matchAll(/([\d.]+)\s*([a-z]+)/g)].map(
    ([, amount, unit = ""]) =>
      Number(amount) * (UNITS.find(([spelling]) => spelling.test(unit))?.[1] ?? Number.NaN),
  );
  return parts.reduce((sum, part) => sum + part) || undefined;
}

/** The count in "10 rows". */
export const rowsOf = (text: string) =>
  Number(/^\s*(\d+)\s*(rows?|tuples?)\s*$/i.exec(text)?.[1]) || undefined;

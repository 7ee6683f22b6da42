import type { Point } from "./model";

interface Link {
  source: string;
  target: string;
}

/** Puts each node one rank after all that feed it, and as nearly level with them as fits. */
export function layOut(
  names: string[],
  links: Link[],
  rankStep: number,
  breadthOf: (name: string) => number,
): Record<string, Point> {
  const feeders = new Map(names.map((name) => [name, [] as string[]]));
  for (const { source, target } of links)
    if (feeders.has(source)) feeders.get(target)?.push(source);

  const ranks = new Map<string, number>();
  function rankOf(name: string): number {
    if (!ranks.has(name)) {
      ranks.set(name, 0); // what a cycle finds when it comes round
      ranks.set(name, Math.max(-1, ...(feeders.get(name) ?? []).map(rankOf)) + 1);
    }
    return ranks.get(name) ?? 0;
  }

  const places = new Map<string, Point>();
  function wantedLevel(name: string) {
    const levels = (feeders.get(name) ?? []).flatMap((each) => places.get(each)?.y ?? []);
    return levels.reduce((sum, level) => sum + level, 0) / (levels.length || 1);
  }
  for (const [rank, members] of [...Map.groupBy(names, rankOf)].sort(([a], [b]) => a - b)) {
    let free = 0;
    for (const name of members.toSorted((a, b) => wantedLevel(a) - wantedLevel(b))) {
      const y = Math.max(free, Math.round(wantedLevel(name)));
      places.set(name, { x: rank * rankStep, y });
      free = y + breadthOf(name);
    }
  }
  return Object.fromEntries(places);
}

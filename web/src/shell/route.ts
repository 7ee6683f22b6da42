import { create } from "zustand";

// One listener for all, so that no part of a page sees a new address before the rest.
const useHash = create(() => location.hash);
addEventListener("hashchange", () => useHash.setState(location.hash, true));

/** The parts of the address after `#/`, and what follows its `?`. */
export function useRoute(): { parts: string[]; query: URLSearchParams } {
  const hash = useHash();
  const [path = "", query] = hash.replace(/^#\/?/, "").split("?");
  return {
    parts: path.split("/").filter(Boolean).map(decodeURIComponent),
    query: new URLSearchParams(query),
  };
}

export function href(parts: string[], query: Record<string, string> = {}): string {
  const search = new URLSearchParams(query).toString();
  return `#/${parts.map(encodeURIComponent).join("/")}${search && `?${search}`}`;
}

export function go(parts: string[], query?: Record<string, string>) {
  location.hash = href(parts, query);
}

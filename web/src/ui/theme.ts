import { create } from "zustand";

type Theme = "light" | "dark";

const STORED = "tidegate.theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function preferred(): Theme {
  const stored = localStorage.getItem(STORED);
  if (stored === "light" || stored === "dark") return stored;
  return systemIsDark.matches ? "dark" : "light";
}

export const useTheme = create<Theme>(preferred);

function apply() {
  document.documentElement.dataset.theme = preferred();
  useTheme.setState(preferred(), true);
}

export function chooseTheme(theme: Theme) {
  localStorage.setItem(STORED, theme);
  apply();
}

/** A token's colour in the present theme, for what draws on a canvas element. */
export const colourOf = (token: string) =>
  getComputedStyle(document.documentElement).getPropertyValue(token);

systemIsDark.addEventListener("change", apply);
apply();

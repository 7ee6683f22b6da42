import "./shell.css";
import { lazy, Suspense } from "react";
import { refreshStatus } from "../api/status";
import { EVERY_SECOND, useLoaded } from "../api/useLoaded";
import { Build } from "../project/Build";
import { ConflictDialog } from "../project/ConflictDialog";
import { refreshFiles } from "../project/files";
import { Toasts } from "../ui/toasts";
import { Banners } from "./Banners";
import { PageBoundary } from "./PageBoundary";
import { useRoute } from "./route";
import { TopBar } from "./TopBar";
import { Versions } from "./Versions";

const PAGES = {
  build: Build,
  operations: lazy(async () => ({
    default: (await import("../operations/Operations")).Operations,
  })),
  backtest: lazy(async () => ({ default: (await import("../backtest/Backtest")).Backtest })),
  versions: Versions,
};

export type PageName = keyof typeof PAGES;

function Polling() {
  useLoaded(refreshStatus, "status", EVERY_SECOND);
  useLoaded(refreshFiles, "files", { every: 2000 });
  return null;
}

export function App() {
  const { parts } = useRoute();
  const name = (Object.keys(PAGES) as PageName[]).find((each) => each === parts[0]) ?? "build";
  const Current = PAGES[name];
  return (
    <div className="shell">
      <Polling />
      <TopBar current={name} />
      <Banners />
      <div className="shell-body">
        <PageBoundary place={parts.join("/")}>
          <Suspense>
            <Current />
          </Suspense>
        </PageBoundary>
      </div>
      <ConflictDialog />
      <Toasts />
    </div>
  );
}
